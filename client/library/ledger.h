// Counts the messages and groups that a stream sends, and so knows what each request is owed. It is the
// sender's: one thread at a time calls it.
#pragma once

#include <cstdint>
#include <vector>

#include "hashmesh/pipeline.h"
#include "hashmesh/stream.h"

namespace hashmesh {

// After how many of a request's messages each of its groups ends.
struct GroupEnds {
  size_t count = 0;
  // Either they are evenly spaced, which takes no memory,
  uint64_t first = 0;
  uint64_t step = 0;
  // or they are listed.
  std::vector<uint32_t> listed;

  uint32_t operator[](size_t group) const { return step != 0 ? first + (group * step) : listed[group]; }
};

// What the answer to one request stands for. Positions are the stream's, not its call's.
struct Due {
  uint64_t first_position = 0;
  uint64_t messages = 0;
  GroupEnds group_ends;
  uint64_t most_results = 0;
};

class Ledger {
 public:
  // See StreamOptions::group_size.
  Ledger(const PipelineShape& shape, uint64_t group_size) : shape_(shape), group_size_(group_size) {}

  // The group ends of the pieces that follow count from here.
  void StartBatch() { batch_start_ = position_; }
  // `piece` fits one request. With a group size, only a piece without messages may have group ends.
  Due Enter(const Batch& piece);

  bool inside_message() const { return inside_message_; }
  // Whether the end of input would close a group.
  bool group_is_open() const { return shape_.has_groups && (position_ != group_start_ || !closed_any_); }

 private:
  void CloseListed(std::span<const uint64_t> ends, Due& due);
  void CloseFull(Due& due);

  const PipelineShape shape_;
  const uint64_t group_size_;
  uint64_t position_ = 0;
  uint64_t batch_start_ = 0;
  uint64_t group_start_ = 0;
  bool closed_any_ = false;
  bool inside_message_ = false;
};

}  // namespace hashmesh
