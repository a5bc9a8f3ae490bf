// Checks a batch of any size, and cuts it into batches that each fit one request. A cut falls inside a
// message only if that message alone is too large. Nothing here copies a byte or keeps any state.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "hashmesh/stream.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh {

// All are above 0.
struct BatchLimits {
  size_t bytes;
  size_t messages;
  size_t links;
  size_t group_ends;
};

// For payloads in shared memory, or else in the request.
BatchLimits LimitsFor(const v1::Limits& daemon, const StreamOptions& options, bool shared);

// These two count a last message that continues, and leave it out.
inline size_t MessageCount(const Batch& batch) {
  return batch.message_size == 0 ? batch.sizes.size() : batch.data.size() / batch.message_size;
}
inline size_t FinishedCount(const Batch& batch) {
  return MessageCount(batch) - (batch.last_message_continues ? 1 : 0);
}

template <typename Number>
std::string_view AsBytes(std::span<const Number> list) {
  return {reinterpret_cast<const char*>(list.data()), list.size_bytes()};
}

bool LiesIn(const Buffer& buffer, std::string_view bytes);

absl::Status CheckBatch(const Buffer& buffer, const Batch& batch);

// Gives `take` the pieces of a checked batch in order, until it fails. Each has a message or a group end. Its
// group ends still count from the start of `batch`. A message's links go with the piece that finishes it,
// even if they alone are too many: the daemon then names its limit.
absl::Status CutBatch(Batch batch, BatchLimits limits, absl::FunctionRef<absl::Status(const Batch&)> take);

}  // namespace hashmesh
