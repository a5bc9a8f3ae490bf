// What a row sends through a pipeline that has groups, and what must come out. Plain data that any thread may
// read.
#pragma once

#include <string>
#include <vector>

#include "bench/harness/digests.h"

namespace hashmesh::bench {

// The results of one lap of the messages. There are no positions after `merkle`.
struct Records {
  std::vector<Digest> digests;
  std::vector<uint64_t> positions;

  bool operator==(const Records&) const = default;
};

struct GroupWorkload {
  std::string pipeline;
  // Whole groups, and all of one size.
  Messages messages;
  size_t group_size = messages.count();
  Records expected;
};

}  // namespace hashmesh::bench
