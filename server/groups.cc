#include "server/groups.h"

#include <algorithm>

#include "common/status.h"

namespace hashmesh::server {
namespace {

absl::Status CheckEnds(std::span<const uint32_t> ends, uint64_t messages) {
  if (const auto lower = std::ranges::is_sorted_until(ends); lower != ends.end()) {
    return Invalid("group_ends[", lower - ends.begin(), "]: it is less than the one before");
  }
  if (ends.empty() || ends.back() <= messages) return absl::OkStatus();
  return Invalid("group_ends[", ends.size() - 1, "]: it is ", ends.back(), ", and the request finishes ",
                 messages, " messages");
}

}  // namespace

absl::StatusOr<Extent> Groups::Mark(const Shape& shape, std::span<const uint32_t> ends, bool ends_input,
                                    device::Batch& batch) {
  Extent extent{.messages = batch.records()};
  if (!shape.has_groups) {
    if (ends.empty()) return extent;
    return Invalid("group_ends: only a pipeline with smallest, sort or merkle has groups");
  }
  HASHMESH_TRY(CheckEnds(ends, extent.messages));

  device::Marks marks{.ends_input = ends_input};
  const auto close = [&](uint64_t end) {
    const uint64_t records = std::min(end - open_group_start_, shape.group_limit);
    extent.group_records += records;
    extent.largest_group = std::max(extent.largest_group, records);
    marks.group_ends.push_back(end);
    open_group_start_ = end;
    closed_any_ = true;
  };
  if (!ends.empty()) marks.group_ends.reserve(ends.size() + 1);
  for (const uint32_t end : ends) close(messages_ + end);
  messages_ += extent.messages;
  if (ends_input && (messages_ != open_group_start_ || !closed_any_)) close(messages_);

  extent.groups = marks.group_ends.size();
  const bool may_miss_proofs = ends_input && shape.tree && shape.tree->named_proofs != 0;
  if (extent.groups != 0 || may_miss_proofs) batch.marks = std::make_shared<device::Marks>(std::move(marks));
  return extent;
}

}  // namespace hashmesh::server
