// The digests of a row's messages, and the check that what was timed gave the same. A mismatch ends the job.
#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "bench/harness/isolation.h"
#include "bench/harness/messages.h"

namespace hashmesh::bench {

using Digest = std::array<uint8_t, 32>;

// The first 8 bytes as a number, which almost always settles the order of two digests.
inline uint64_t FirstWord(const Digest& digest) {
  uint64_t word = 0;
  std::memcpy(&word, digest.data(), sizeof(word));
  return be64toh(word);
}

inline bool Less(const Digest& a, const Digest& b) {
  return FirstWord(a) != FirstWord(b) ? FirstWord(a) < FirstWord(b) : a < b;
}

// Owns room for `count` digests. Copies share it.
class Digests {
 public:
  explicit Digests(size_t count) : count_(count), pages_(AllocatePages(count * sizeof(Digest))) {}

  std::span<Digest> span() const { return {reinterpret_cast<Digest*>(pages_.get()), count_}; }

 private:
  size_t count_;
  std::shared_ptr<char> pages_;
};

// Follows the results of messages that are sent lap after lap. It compares every digest of the first lap,
// which is never timed, and a sample of the rest: the link delivers them faster than a core can read. One
// thread at a time may call it, and `expected` must outlive it.
class Checker {
 public:
  explicit Checker(std::span<const Digest> expected)
      : expected_(expected), stride_(std::min<size_t>(expected.size() / 2 | 1, 4093)) {}

  // Takes the next `count` results.
  void Check(const void* digests, size_t count) {
    for (; next_ < seen_ + count; next_ += next_ < expected_.size() ? 1 : stride_) {
      if (static_cast<const Digest*>(digests)[next_ - seen_] != expected_[next_ % expected_.size()]) {
        Fail("wrong digest at position " + std::to_string(next_));
      }
    }
    seen_ += count;
  }

  uint64_t seen() const { return seen_; }
  bool past_first_lap() const { return seen_ >= expected_.size(); }

 private:
  std::span<const Digest> expected_;
  size_t stride_;
  uint64_t seen_ = 0;
  uint64_t next_ = 0;  // The position to compare next.
};

inline void CheckAll(std::span<const Digest> expected, const void* digests) {
  Checker(expected).Check(digests, expected.size());
}

}  // namespace hashmesh::bench
