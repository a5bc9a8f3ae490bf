// Adds up a list of sizes or counts, without overflow.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>

namespace hashmesh {

inline uint64_t Sum(std::span<const uint32_t> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), uint64_t{0});
}

}  // namespace hashmesh
