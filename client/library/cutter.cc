#include "cutter.h"

#include <algorithm>

#include "common/status.h"
#include "common/sum.h"

namespace hashmesh {
namespace {

constexpr size_t kSocketBatchBytes = size_t{1} << 20;
constexpr size_t kSharedBatchBytes = size_t{16} << 20;
// Each group costs the daemon's host time and memory, and it overlaps that work only between requests.
constexpr size_t kBatchGroups = size_t{1} << 16;
// Parts of a BLAKE3 message that are multiples of this fall on whole subtrees.
constexpr size_t kPartAlignmentBytes = size_t{64} << 10;

struct Prefix {
  size_t count = 0;
  uint64_t sum = 0;
};

// The longest whose sum is at most `limit`, but never an empty one. Whole blocks are summed in vectors.
Prefix LongestPrefix(std::span<const uint32_t> numbers, uint64_t limit) {
  Prefix prefix;
  for (const size_t step : {256, 1}) {
    while (prefix.count + step <= numbers.size()) {
      const uint64_t sum = prefix.sum + Sum(numbers.subspan(prefix.count, step));
      if (sum > limit && prefix.count + step > 1) break;
      prefix = {prefix.count + step, sum};
    }
  }
  return prefix;
}

// As many of the first messages as fit, and at least one unless the limit is 0. It leaves out the links.
Batch FrontMessages(const Batch& batch, BatchLimits limits) {
  const size_t total = MessageCount(batch);
  const size_t most = std::min(total, limits.messages);
  if (most == 0) return {};
  Batch front{.message_size = batch.message_size};
  if (most == total && batch.data.size() <= limits.bytes) {
    front.data = batch.data;
    front.sizes = batch.sizes;
  } else if (batch.message_size != 0) {
    const size_t count = std::clamp<size_t>(limits.bytes / batch.message_size, 1, most);
    front.data = batch.data.substr(0, count * batch.message_size);
  } else {
    const Prefix sizes = LongestPrefix(batch.sizes.first(most), limits.bytes);
    front.data = batch.data.substr(0, sizes.sum);
    front.sizes = batch.sizes.first(sizes.count);
  }
  front.last_message_continues = batch.last_message_continues && MessageCount(front) == total;
  return front;
}

// The same with their links, for which fewer messages may fit.
Batch Front(const Batch& batch, BatchLimits limits) {
  Batch front = FrontMessages(batch, limits);
  const auto& [counts, children, offsets] = batch.links;
  if (counts.empty()) return front;
  const bool all_fit = FinishedCount(front) == counts.size() && children.size() <= limits.links;
  const Prefix rows = all_fit ? Prefix{counts.size(), children.size()}
                              : LongestPrefix(counts.first(FinishedCount(front)), limits.links);
  if (rows.count < FinishedCount(front)) {
    limits.messages = rows.count;
    front = FrontMessages(batch, limits);
  }
  front.links = {counts.first(rows.count), children.first(rows.sum), offsets.first(rows.sum)};
  return front;
}

absl::Status CheckLinks(const Batch& batch) {
  const auto& [counts, children, offsets] = batch.links;
  if (!counts.empty() && counts.size() != FinishedCount(batch)) {
    return Invalid("the batch has ", counts.size(), " counts of links, but finishes ", FinishedCount(batch),
                   " messages");
  }
  const uint64_t sum = Sum(counts);
  if (sum == children.size() && sum == offsets.size()) return absl::OkStatus();
  return Invalid("the batch's counts of links add up to ", sum, ", but it has ", children.size(),
                 " children and ", offsets.size(), " offsets");
}

absl::Status CutMessage(const Batch& message, size_t part_bytes,
                        absl::FunctionRef<absl::Status(const Batch&)> take) {
  if (part_bytes > kPartAlignmentBytes) part_bytes -= part_bytes % kPartAlignmentBytes;
  for (std::string_view rest = message.data; !rest.empty();) {
    const std::string_view part = rest.substr(0, part_bytes);
    rest.remove_prefix(part.size());
    HASHMESH_TRY(take({.data = part,
                       .message_size = part.size(),
                       .last_message_continues = !rest.empty() || message.last_message_continues,
                       .group_ends = message.group_ends.first(rest.empty() ? message.group_ends.size() : 0),
                       .links = rest.empty() ? message.links : Links()}));
  }
  return absl::OkStatus();
}

}  // namespace

BatchLimits LimitsFor(const v1::Limits& daemon, const StreamOptions& options, bool shared) {
  size_t bytes = options.batch_bytes;
  if (bytes == 0) bytes = shared ? kSharedBatchBytes : kSocketBatchBytes;
  // A request is at most half payload and a quarter links. Sizes and group ends of up to 5 bytes each, and
  // counts of 4, leave room for the pipeline.
  if (!shared) bytes = std::min<size_t>(bytes, daemon.request_bytes() / 2);
  const auto list = std::max<size_t>(std::min(daemon.batch_messages(), daemon.request_bytes() / 32), 1);
  size_t messages = std::clamp<size_t>(bytes / sizeof(Digest), 1, list);
  const size_t groups = std::min(messages, kBatchGroups);
  if (options.group_size != 0 && options.group_size <= messages / groups)
    messages = groups * options.group_size;
  return {.bytes = std::max<size_t>(bytes, 1), .messages = messages, .links = list, .group_ends = groups};
}

bool LiesIn(const Buffer& buffer, std::string_view bytes) {
  // An address below the buffer wraps to a huge offset.
  const size_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(buffer.data());
  return offset <= buffer.size() && bytes.size() <= buffer.size() - offset;
}

absl::Status CheckBatch(const Buffer& buffer, const Batch& batch) {
  const size_t size_bytes = batch.data.size();
  if (size_bytes != 0 && !LiesIn(buffer, batch.data)) {
    return Invalid("the batch's data does not lie in its buffer");
  }
  if (batch.message_size == 0) {
    const uint64_t sum = Sum(batch.sizes);
    if (sum != size_bytes) {
      return Invalid("the batch's sizes add up to ", sum, " bytes, but its data holds ", size_bytes);
    }
  } else if (!batch.sizes.empty()) {
    return Invalid("the batch has both message_size and sizes");
  } else if (size_bytes % batch.message_size != 0) {
    return Invalid("the batch's data holds ", size_bytes,
                   " bytes, which is not a multiple of its message_size of ", batch.message_size);
  }
  if (batch.last_message_continues && MessageCount(batch) == 0) {
    return Invalid("the batch has last_message_continues, but no message");
  }
  if (!std::ranges::is_sorted(batch.group_ends)) return Invalid("the batch's group_ends decrease");
  if (!batch.group_ends.empty() && batch.group_ends.back() > FinishedCount(batch)) {
    return Invalid("the batch ends a group after ", batch.group_ends.back(), " messages, but finishes only ",
                   FinishedCount(batch));
  }
  return CheckLinks(batch);
}

absl::Status CutBatch(Batch batch, BatchLimits limits, absl::FunctionRef<absl::Status(const Batch&)> take) {
  for (uint64_t taken = 0; MessageCount(batch) != 0 || !batch.group_ends.empty();) {
    // A piece stops at the last group end that it has room for.
    const std::span<const uint64_t> ends =
        batch.group_ends.first(std::min(batch.group_ends.size(), limits.group_ends));
    BatchLimits front_limits = limits;
    if (ends.size() < batch.group_ends.size())
      front_limits.messages = std::min<size_t>(limits.messages, ends.back() - taken);
    Batch front = Front(batch, front_limits);
    front.group_ends = {ends.begin(), std::ranges::upper_bound(ends, taken + FinishedCount(front))};

    HASHMESH_TRY(front.data.size() > limits.bytes ? CutMessage(front, limits.bytes, take) : take(front));
    batch.data.remove_prefix(front.data.size());
    batch.sizes = batch.sizes.subspan(front.sizes.size());
    batch.group_ends = batch.group_ends.subspan(front.group_ends.size());
    batch.links = {batch.links.counts.subspan(front.links.counts.size()),
                   batch.links.children.subspan(front.links.children.size()),
                   batch.links.offsets.subspan(front.links.offsets.size())};
    taken += FinishedCount(front);
    if (MessageCount(batch) == 0) batch.last_message_continues = false;
  }
  return absl::OkStatus();
}

}  // namespace hashmesh
