#include "ledger.h"

#include "cutter.h"

namespace hashmesh {

Due Ledger::Enter(const Batch& batch) {
  Due due{.first_position = position_, .messages = FinishedCount(batch)};
  position_ += due.messages;
  if (MessageCount(batch) != 0) inside_message_ = batch.last_message_continues;
  if (!shape_.has_groups) due.most_results = due.messages;
  while (group_size_ != 0 && position_ - group_start_ >= group_size_)
    CloseGroup(group_start_ + group_size_, due);
  for (const uint64_t end : batch.group_ends) CloseGroup(due.first_position + end, due);
  return due;
}

void Ledger::CloseGroup(uint64_t end, Due& due) {
  due.group_ends.push_back(end);
  due.most_results += shape_.MostResults(end - group_start_);
  group_start_ = end;
  closed_any_ = true;
}

}  // namespace hashmesh
