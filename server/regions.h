// The regions of memory that clients share with the daemon. Any thread may call it.
//
// A region is a sealed memfd that the daemon made, so no client can shrink it under a node. It lives while
// its grant is held or a batch uses it, and counts against the quota until its pages are unpinned. Its id is
// the only key to it, so no message names one.
#pragma once

#include <absl/status/statusor.h>

#include <condition_variable>
#include <mutex>
#include <string>
#include <unordered_map>

#include "common/file_descriptor.h"
#include "device/engine.h"
#include "server/limits.h"

namespace hashmesh::v1 {
class Span;
}  // namespace hashmesh::v1

namespace hashmesh::server {

class Regions {
 public:
  struct Grant {
    std::string id;
    FileDescriptor memory;
  };

  struct Usage {
    uint64_t count = 0;
    uint64_t bytes = 0;
  };

  Regions(device::Engine& engine, const Limits& limits) : engine_(engine), limits_(limits) {}

  // Takes as long as it takes to pin the pages.
  absl::StatusOr<Grant> Create(uint64_t size);
  void Revoke(const std::string& id);

  // The one check that every span goes through. `field` names the span in errors.
  absl::Status Resolve(const v1::Span& span, const char* field, device::Buffer& bytes) const;
  // Also checks that it has room for `needed_bytes`, and overlaps none of `inputs`.
  absl::Status ResolveOutput(const v1::Span& span, const char* field, uint64_t needed_bytes,
                             std::initializer_list<const device::Buffer*> inputs,
                             device::Buffer& bytes) const;

  [[nodiscard]] Usage usage() const;

 private:
  // Shared with the regions, which the engine may free after this object is gone.
  struct Quota {
    std::mutex mutex;
    std::condition_variable freed;
    Usage used;
    Usage granted;  // The part of `used` that clients still hold.
  };

  absl::StatusOr<std::shared_ptr<void>> Charge(uint64_t size);

  device::Engine& engine_;
  const Limits& limits_;
  const std::shared_ptr<Quota> quota_ = std::make_shared<Quota>();
  std::unordered_map<std::string, device::Buffer> regions_;  // Under the quota's mutex.
};

bool Overlap(const device::Buffer& a, const device::Buffer& b);

// 128 bits that cannot be guessed.
std::string RandomId();

}  // namespace hashmesh::server
