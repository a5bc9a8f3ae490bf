#include "ledger.h"

#include <utility>

#include "cutter.h"

namespace hashmesh {

Due Ledger::Enter(const Batch& piece) {
  Due due{.first_position = position_, .messages = FinishedCount(piece)};
  position_ += due.messages;
  if (MessageCount(piece) != 0) inside_message_ = piece.last_message_continues;
  if (!shape_.has_groups) {
    due.most_results = due.messages;
  } else if (!piece.group_ends.empty()) {
    CloseListed(piece.group_ends, due);
  } else if (group_size_ != 0) {
    CloseFull(due);
  }
  closed_any_ |= due.group_ends.count != 0;
  return due;
}

void Ledger::CloseListed(std::span<const uint64_t> ends, Due& due) {
  due.group_ends = {.count = ends.size(), .listed = std::vector<uint32_t>(ends.size())};
  uint32_t* listed = due.group_ends.listed.data();
  uint64_t start = group_start_;
  uint64_t results = 0;
  for (const uint64_t end_in_batch : ends) {
    const uint64_t end = batch_start_ + end_in_batch;
    *listed++ = end - due.first_position;
    results += shape_.MostResults(end - std::exchange(start, end));
  }
  group_start_ = start;
  due.most_results = results;
}

void Ledger::CloseFull(Due& due) {
  const uint64_t count = (position_ - group_start_) / group_size_;
  due.group_ends = {
      .count = count, .first = group_start_ + group_size_ - due.first_position, .step = group_size_};
  due.most_results = count * shape_.MostResults(group_size_);
  group_start_ += count * group_size_;
}

}  // namespace hashmesh
