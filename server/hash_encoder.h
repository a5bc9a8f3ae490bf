// Turns what leaves a sink into HashResponses. It holds one response in the making, one batch, and the group
// ends that came before their records.
#pragma once

#include <list>
#include <span>

#include "server/codec.h"
#include "server/draft.h"

namespace hashmesh::server {

class HashEncoder final : public Encoder {
 public:
  std::optional<Response> Next(device::Stream& stream) override;

 private:
  // How many of each part of `batch_` are in responses.
  struct Progress {
    uint64_t emitted = 0;
    uint64_t records = 0;
    size_t mutated_groups = 0;
    size_t proofs = 0;
  };

  bool Take(device::Stream& stream);
  // Each returns whether all of its part fitted.
  bool AddEmitted();
  bool AddRecords();
  bool AddGroups(std::span<const uint64_t> ends);
  bool AddResults(uint64_t wanted);
  bool AddFindings();
  [[nodiscard]] uint64_t Left() const { return batch_->count - done_.records; }
  Response Build(bool ends_answer);

  Draft draft_;
  std::optional<device::Batch> batch_;
  Progress done_;
  uint64_t records_ = 0;                                  // In responses, since the stream began.
  std::list<std::shared_ptr<const device::Marks>> ends_;  // Each has group ends that are in no response.
  size_t ends_done_ = 0;                                  // Of the first.
};

}  // namespace hashmesh::server
