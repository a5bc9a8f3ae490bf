// Follows one call's groups from request to request. One thread at a time may call it, and none after a
// failure.
#pragma once

#include <absl/status/statusor.h>

#include <span>

#include "device/batch.h"
#include "server/shape.h"

namespace hashmesh::server {

class Groups {
 public:
  // Gives the call's next batch the marks that it needs, if any: for its request's `group_ends`, and for the
  // end of input if that comes with it.
  absl::StatusOr<Extent> Mark(const Shape& shape, std::span<const uint32_t> ends, bool ends_input,
                              device::Batch& batch);

 private:
  uint64_t messages_ = 0;
  uint64_t open_group_start_ = 0;
  bool closed_any_ = false;
};

}  // namespace hashmesh::server
