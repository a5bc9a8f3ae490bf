// Counts the messages and groups that a stream sends, and so knows what each request is owed. It is the
// sender's: one thread at a time calls it.
#pragma once

#include <cstdint>
#include <vector>

#include "hashmesh/pipeline.h"
#include "hashmesh/stream.h"

namespace hashmesh {

// What the answer to one request stands for. Positions are the stream's, not its call's.
struct Due {
  uint64_t first_position = 0;
  uint64_t messages = 0;
  // For each group that the request closes, the position after its last message.
  std::vector<uint64_t> group_ends;
  uint64_t most_results = 0;
};

class Ledger {
 public:
  // See StreamOptions::group_size.
  Ledger(const PipelineShape& shape, uint64_t group_size) : shape_(shape), group_size_(group_size) {}

  // `batch` fits one request. With a group size, only a batch without messages may have group ends.
  Due Enter(const Batch& batch);

  bool inside_message() const { return inside_message_; }
  // Whether the end of input would close a group.
  bool group_is_open() const { return shape_.has_groups && (position_ != group_start_ || !closed_any_); }

 private:
  void CloseGroup(uint64_t end, Due& due);

  const PipelineShape shape_;
  const uint64_t group_size_;
  uint64_t position_ = 0;
  uint64_t group_start_ = 0;
  bool closed_any_ = false;
  bool inside_message_ = false;
};

}  // namespace hashmesh
