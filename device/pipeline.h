// What a stream does to its messages. Whoever builds a pipeline keeps it within these limits.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "device/hash/algorithm.h"

namespace hashmesh::device {

inline constexpr size_t kMaxStages = 8;

struct HashSpec {
  Algorithm algorithm = Algorithm::kSha256;
  // How many times it is applied: at least 1, and 2 for sha256d.
  uint32_t rounds = 1;

  bool operator==(const HashSpec&) const = default;
};

using StageSpec = std::variant<HashSpec>;
using Pipeline = std::vector<StageSpec>;

}  // namespace hashmesh::device
