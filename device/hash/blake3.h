// BLAKE3's compression function and flags. A message is cut into chunks of 1 KiB, whose chaining values are
// joined in pairs, the left part of each subtree being the largest power of two that leaves something on the
// right. See algorithm.h for the interface.
#pragma once

#include "device/hash/words.h"

namespace hashmesh::device {

HASHMESH_TABLE int kBlake3Permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};

struct Blake3 {
  using Word = uint32_t;
  static constexpr uint32_t kBlockBytes = 64;
  static constexpr uint32_t kChunkBytes = 1024;
  static constexpr uint32_t kStateWords = 8;
  static constexpr bool kBigEndian = false;

  static constexpr uint32_t kChunkStart = 1;
  static constexpr uint32_t kChunkEnd = 2;
  static constexpr uint32_t kParent = 4;
  static constexpr uint32_t kRoot = 8;

  // What a compression takes besides the chaining value and the block.
  template <class W>
  struct Tweak {
    W counter_low;
    W counter_high;
    W size;
    W flags;
  };

  HASHMESH_NODE static uint64_t Blocks(uint64_t size) {
    return Max<uint64_t>(1, DivideUp<uint64_t>(size, kBlockBytes));
  }
  HASHMESH_NODE static uint64_t Chunks(uint64_t size) {
    return Max<uint64_t>(1, DivideUp<uint64_t>(size, kChunkBytes));
  }
  HASHMESH_NODE static void Pad(uint8_t* /*block*/, uint64_t /*index*/, uint64_t /*size*/) {}

  // The size and the flags of block `index` of a chunk. `root` is kRoot if the chunk is the whole message.
  HASHMESH_NODE static uint32_t BlockSize(uint32_t index, uint32_t chunk_size) {
    return Min(kBlockBytes, chunk_size - index * kBlockBytes);
  }
  HASHMESH_NODE static uint32_t BlockFlags(uint32_t index, uint32_t chunk_size, uint32_t root) {
    return (index == 0 ? kChunkStart : 0) | (index + 1 == Blocks(chunk_size) ? kChunkEnd | root : 0);
  }

  template <class W>
  HASHMESH_NODE static void Start(W* value) {
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) value[i] = W{} + kInitialWords[i];
  }

  template <class W>
  HASHMESH_NODE static void Compress(W* value, const W* block, const Tweak<W>& tweak) {
    W v[16];
    W m[16];
    HASHMESH_UNROLL
    for (int i = 0; i < 16; ++i) {
      v[i] = i < 8 ? value[i] : W{} + kInitialWords[i % 8];
      m[i] = block[i];
    }
    v[12] = tweak.counter_low;
    v[13] = tweak.counter_high;
    v[14] = tweak.size;
    v[15] = tweak.flags;
    HASHMESH_UNROLL
    for (int round = 0; round < 7; ++round) {
      HASHMESH_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int slant = i / 4;  // Four columns, then four diagonals.
        Quarter(v[i % 4], v[4 + (i + slant) % 4], v[8 + (i + 2 * slant) % 4], v[12 + (i + 3 * slant) % 4],
                m[2 * i], m[2 * i + 1]);
      }
      W permuted[16];
      HASHMESH_UNROLL
      for (int i = 0; i < 16; ++i) permuted[i] = m[kBlake3Permutation[i]];
      HASHMESH_UNROLL
      for (int i = 0; i < 16; ++i) m[i] = permuted[i];
    }
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) value[i] = v[i] ^ v[i + 8];
  }

  // The chaining value of the parent of two `children`. `root` is kRoot or 0.
  template <class W>
  HASHMESH_NODE static void Join(const W* children, W root, W* value) {
    Start(value);
    Compress(value, children, {W{}, W{}, W{} + kBlockBytes, root | kParent});
  }

  template <uint32_t kBytes, class W>
  HASHMESH_NODE static void HashShort(const W* message, W* digest) {
    W block[16];
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < 16; ++i) block[i] = i < kBytes / 4 ? message[i] : W{};
    Start(digest);
    Compress(digest, block, {W{}, W{}, W{} + kBytes, W{} + (kChunkStart | kChunkEnd | kRoot)});
  }

 private:
  template <class W>
  HASHMESH_NODE static void Quarter(W& a, W& b, W& c, W& d, W first, W second) {
    a += b + first;
    d = RotateRight32(d ^ a, 16);
    c += d;
    b = RotateRight32(b ^ c, 12);
    a += b + second;
    d = RotateRight32(d ^ a, 8);
    c += d;
    b = RotateRight32(b ^ c, 7);
  }
};

}  // namespace hashmesh::device
