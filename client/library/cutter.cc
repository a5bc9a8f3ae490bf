#include "cutter.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

// Parts of a BLAKE3 message that are multiples of this fall on whole subtrees.
constexpr size_t kPartAlignmentBytes = size_t{64} << 10;

// As many of the first messages as fit, and at least one.
Batch Front(const Batch& batch, BatchLimits limits) {
  const size_t total = MessageCount(batch);
  if (total <= limits.messages && batch.data.size() <= limits.bytes) return batch;

  const size_t most = std::min(total, limits.messages);
  Batch front = batch;
  if (batch.message_size != 0) {
    const size_t count = std::clamp<size_t>(limits.bytes / batch.message_size, 1, most);
    front.data = batch.data.substr(0, count * batch.message_size);
  } else {
    size_t count = 1;
    size_t size_bytes = batch.sizes[0];
    while (count < most && size_bytes + batch.sizes[count] <= limits.bytes)
      size_bytes += batch.sizes[count++];
    front.data = batch.data.substr(0, size_bytes);
    front.sizes = batch.sizes.first(count);
  }
  if (MessageCount(front) < total) front.last_message_continues = false;
  return front;
}

absl::Status CutMessage(const Batch& message, size_t part_bytes,
                        absl::FunctionRef<absl::Status(const Batch&)> take) {
  if (part_bytes > kPartAlignmentBytes) part_bytes -= part_bytes % kPartAlignmentBytes;
  for (std::string_view rest = message.data; !rest.empty();) {
    const std::string_view part = rest.substr(0, part_bytes);
    rest.remove_prefix(part.size());
    HASHMESH_RETURN_IF_ERROR(
        take({.data = part,
              .message_size = part.size(),
              .last_message_continues = !rest.empty() || message.last_message_continues}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBatch(const Buffer& buffer, const Batch& batch) {
  const size_t size_bytes = batch.data.size();
  // An address below the buffer wraps to a huge offset.
  const size_t offset =
      reinterpret_cast<uintptr_t>(batch.data.data()) - reinterpret_cast<uintptr_t>(buffer.data());
  if (size_bytes != 0 && (offset > buffer.size() || size_bytes > buffer.size() - offset)) {
    return absl::InvalidArgumentError("the batch's data does not lie in its buffer");
  }
  if (batch.message_size == 0) {
    const uint64_t sum = std::accumulate(batch.sizes.begin(), batch.sizes.end(), uint64_t{0});
    if (sum != size_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the batch's sizes add up to ", sum, " bytes, but its data holds ", size_bytes));
    }
  } else if (!batch.sizes.empty()) {
    return absl::InvalidArgumentError("the batch has both message_size and sizes");
  } else if (size_bytes % batch.message_size != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the batch's data holds ", size_bytes,
                                                   " bytes, which is not a multiple of its message_size of ",
                                                   batch.message_size));
  }
  if (batch.last_message_continues && MessageCount(batch) == 0) {
    return absl::InvalidArgumentError("the batch has last_message_continues, but no message");
  }
  return absl::OkStatus();
}

absl::Status CutBatch(Batch batch, BatchLimits limits, absl::FunctionRef<absl::Status(const Batch&)> take) {
  while (MessageCount(batch) != 0) {
    const Batch front = Front(batch, limits);
    HASHMESH_RETURN_IF_ERROR(front.data.size() > limits.bytes ? CutMessage(front, limits.bytes, take)
                                                              : take(front));
    batch.data.remove_prefix(front.data.size());
    batch.sizes = batch.sizes.subspan(front.sizes.size());
  }
  return absl::OkStatus();
}

}  // namespace hashmesh
