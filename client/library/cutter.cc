#include "cutter.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

constexpr size_t kSocketBatchBytes = size_t{1} << 20;
constexpr size_t kSharedBatchBytes = size_t{16} << 20;
// Parts of a BLAKE3 message that are multiples of this fall on whole subtrees.
constexpr size_t kPartAlignmentBytes = size_t{64} << 10;

// As many of the first messages as fit, and at least one unless the limit is 0.
Batch Front(const Batch& batch, BatchLimits limits) {
  if (limits.messages == 0) return {};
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
              .last_message_continues = !rest.empty() || message.last_message_continues,
              .group_ends = message.group_ends.first(rest.empty() ? message.group_ends.size() : 0)}));
  }
  return absl::OkStatus();
}

}  // namespace

BatchLimits LimitsFor(const v1::Limits& daemon, const StreamOptions& options, bool shared) {
  size_t bytes = options.batch_bytes;
  if (bytes == 0) bytes = shared ? kSharedBatchBytes : kSocketBatchBytes;
  // A request is at most half payload, and its sizes and group ends of up to 5 bytes each leave room for the
  // pipeline.
  if (!shared) bytes = std::min<size_t>(bytes, daemon.request_bytes() / 2);
  const auto messages =
      std::min<size_t>({bytes / sizeof(Digest), daemon.batch_messages(), daemon.request_bytes() / 16});
  return {.bytes = std::max<size_t>(bytes, 1), .messages = std::max<size_t>(messages, 1)};
}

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
  if (!std::ranges::is_sorted(batch.group_ends))
    return absl::InvalidArgumentError("the batch's group_ends decrease");
  if (!batch.group_ends.empty() && batch.group_ends.back() > FinishedCount(batch)) {
    return absl::InvalidArgumentError(absl::StrCat("the batch ends a group after ", batch.group_ends.back(),
                                                   " messages, but finishes only ", FinishedCount(batch)));
  }
  return absl::OkStatus();
}

absl::Status CutBatch(Batch batch, BatchLimits limits, absl::FunctionRef<absl::Status(const Batch&)> take) {
  std::vector<uint64_t> front_ends;
  for (uint64_t taken = 0; MessageCount(batch) != 0 || !batch.group_ends.empty();) {
    // A piece stops at the last group end that it has room for.
    const std::span<const uint64_t> ends =
        batch.group_ends.first(std::min(batch.group_ends.size(), limits.messages));
    BatchLimits front_limits = limits;
    if (ends.size() < batch.group_ends.size())
      front_limits.messages = std::min<size_t>(limits.messages, ends.back() - taken);
    Batch front = Front(batch, front_limits);
    front_ends.assign(ends.begin(), std::ranges::upper_bound(ends, taken + FinishedCount(front)));
    for (uint64_t& end : front_ends) end -= taken;
    front.group_ends = front_ends;

    HASHMESH_RETURN_IF_ERROR(front.data.size() > limits.bytes ? CutMessage(front, limits.bytes, take)
                                                              : take(front));
    batch.data.remove_prefix(front.data.size());
    batch.sizes = batch.sizes.subspan(front.sizes.size());
    batch.group_ends = batch.group_ends.subspan(front_ends.size());
    taken += FinishedCount(front);
    if (MessageCount(batch) == 0) batch.last_message_continues = false;
  }
  return absl::OkStatus();
}

}  // namespace hashmesh
