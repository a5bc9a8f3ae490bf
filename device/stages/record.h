// Digests as numbers, and the order of records. One lane calls each of these.
#pragma once

#include "device/lanes/lanes.h"
#include "device/stages/arguments.h"

namespace hashmesh::device {

struct alignas(16) DigestWords {
  uint64_t at[4];

  HASHMESH_NODE static DigestWords Load(const uint8_t* digest) {
    DigestWords words;
    memcpy(&words, __builtin_assume_aligned(digest, 16), kDigestBytes);
    return words;
  }

  HASHMESH_NODE bool operator!=(const DigestWords& other) const {
    return ((at[0] ^ other.at[0]) | (at[1] ^ other.at[1]) | (at[2] ^ other.at[2]) | (at[3] ^ other.at[3])) !=
           0;
  }

  HASHMESH_NODE void Store(void* digest) const {
    memcpy(__builtin_assume_aligned(digest, 16), this, kDigestBytes);
  }
};

HASHMESH_NODE uint64_t SwapBytes(uint64_t word) {
#ifdef __CUDACC__
  return uint64_t{__byte_perm(word, 0, 0x0123)} << 32 | __byte_perm(word >> 32, 0, 0x0123);
#else
  return __builtin_bswap64(word);
#endif
}

// Word `i` of the digest as a number, counting from the most significant.
HASHMESH_NODE uint64_t NumberWord(const uint8_t* digest, uint32_t i, ByteOrder order) {
  uint64_t word;
  memcpy(&word,
         __builtin_assume_aligned(digest + size_t{8} * (order == ByteOrder::kBigEndian ? i : 3 - i), 8),
         sizeof(word));
  return order == ByteOrder::kBigEndian ? SwapBytes(word) : word;
}

// Below, at or above 0 as `a` is below, at or above `b`.
HASHMESH_NODE int Compare(const uint8_t* a, ByteOrder a_order, const uint8_t* b, ByteOrder b_order) {
  HASHMESH_NO_UNROLL
  for (uint32_t i = 0; i < 4; ++i) {
    const uint64_t left = NumberWord(a, i, a_order);
    const uint64_t right = NumberWord(b, i, b_order);
    if (left != right) return left < right ? -1 : 1;
  }
  return 0;
}

// Orders keys by group, then by digest, then by index. Records lie in order of position wherever their
// digests are equal, so that breaks ties by position.
struct KeyOrder {
  const uint8_t* digests;
  ByteOrder order;

  [[nodiscard]] HASHMESH_NODE const uint8_t* DigestOf(uint32_t index) const {
    return digests + size_t{index} * kDigestBytes;
  }

  [[nodiscard]] HASHMESH_NODE Key KeyOf(uint32_t index, uint32_t group = 0) const {
    return {NumberWord(DigestOf(index), 0, order), index, group};
  }

  HASHMESH_NODE bool operator()(const Key& a, const Key& b) const {
    if (a.group != b.group) return a.group < b.group;
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    if (a.index == b.index) return false;
    const int sign = Compare(DigestOf(a.index), order, DigestOf(b.index), order);
    return sign != 0 ? sign < 0 : a.index < b.index;
  }
};

}  // namespace hashmesh::device
