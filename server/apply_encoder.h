// Turns an index stage's results into ApplyResponses. It holds one response in the making, and one batch.
#pragma once

#include "hashmesh/v1/hashmesh.pb.h"
#include "server/codec.h"

namespace hashmesh::server {

class ApplyEncoder final : public Encoder {
 public:
  explicit ApplyEncoder(bool keys_only) : keys_only_(keys_only) {}

  std::optional<Response> Next(device::Stream& stream) override;

 private:
  // Returns whether all that was left of them fitted.
  bool Add(const device::IndexResults& results);
  Response Build(bool ends_answer);

  const bool keys_only_;
  v1::ApplyResponse draft_;
  std::optional<device::Batch> batch_;
  uint64_t keys_done_ = 0;  // Of `batch_`.
};

}  // namespace hashmesh::server
