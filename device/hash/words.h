// Operations that read the same on an integer and on a vector of integers.
#pragma once

#include <cstdint>

#include "device/lanes/portable.h"

namespace hashmesh::device {

template <class W>
HASHMESH_NODE W RotateRight32(W x, int bits) {
  return (x >> bits) | (x << (32 - bits));
}

template <class W>
HASHMESH_NODE W RotateLeft64(W x, int bits) {
  return (x << bits) | (x >> ((64 - bits) % 64));
}

// Takes each bit from `ones` where `mask` has it set, and from `zeros` elsewhere.
template <class W>
HASHMESH_NODE W Select(W mask, W ones, W zeros) {
  return zeros ^ (mask & (ones ^ zeros));
}

// SHA-256 and BLAKE3 start from the same words.
HASHMESH_TABLE uint32_t kInitialWords[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                            0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

}  // namespace hashmesh::device
