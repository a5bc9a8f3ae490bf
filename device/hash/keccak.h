// SHA3-256 (FIPS 202) and Keccak-256, which differ in one byte of padding. See algorithm.h for the interface.
#pragma once

#include "device/hash/algorithm.h"
#include "device/hash/words.h"

namespace hashmesh::device {

HASHMESH_TABLE uint64_t kKeccakRoundConstants[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000, 0x000000000000808b,
    0x0000000080000001, 0x8000000080008081, 0x8000000000008009, 0x000000000000008a, 0x0000000000000088,
    0x0000000080008009, 0x000000008000000a, 0x000000008000808b, 0x800000000000008b, 0x8000000000008089,
    0x8000000000008003, 0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008};
HASHMESH_TABLE int kKeccakRotations[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                           25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};

class Keccak {
 public:
  using Word = uint64_t;
  static constexpr uint32_t kBlockBytes = 136;
  static constexpr uint32_t kStateWords = 25;
  static constexpr bool kBigEndian = false;

  HASHMESH_NODE explicit Keccak(Algorithm algorithm) : domain_(algorithm == Algorithm::kSha3 ? 0x06 : 0x01) {}

  HASHMESH_NODE static uint64_t Blocks(uint64_t size) { return size / kBlockBytes + 1; }

  HASHMESH_NODE void Pad(uint8_t* block, uint64_t index, uint64_t size) const {
    if (index != size / kBlockBytes) return;
    block[size % kBlockBytes] = domain_;
    block[kBlockBytes - 1] |= 0x80;
  }

  template <class W>
  HASHMESH_NODE static void Start(W* state) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kStateWords; ++i) state[i] = W{};
  }

  template <class W>
  HASHMESH_NODE static void Absorb(W* state, const W* block) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kBlockBytes / 8; ++i) state[i] ^= block[i];
    HASHMESH_NO_UNROLL
    for (const uint64_t constant : kKeccakRoundConstants) Round(state, constant);
  }

  template <uint32_t kBytes, class W>
  HASHMESH_NODE void HashShort(const W* message, W* digest) const {
    W block[kBlockBytes / 8];
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kBlockBytes / 8; ++i) block[i] = i < kBytes / 8 ? message[i] : W{};
    block[kBytes / 8] += uint64_t{domain_};
    block[kBlockBytes / 8 - 1] += uint64_t{1} << 63;
    W state[kStateWords];
    Start(state);
    Absorb(state, block);
    HASHMESH_UNROLL
    for (int i = 0; i < 4; ++i) digest[i] = state[i];
  }

 private:
  // Word x + 5y of `a` is the specification's lane (x, y).
  template <class W>
  HASHMESH_NODE static void Round(W* a, uint64_t constant) {
    W parity[5];
    HASHMESH_UNROLL
    for (int x = 0; x < 5; ++x) parity[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
    W moved[25];
    HASHMESH_UNROLL
    for (int i = 0; i < 25; ++i) {
      const int x = i % 5;
      const int y = i / 5;
      const W theta = a[i] ^ parity[(x + 4) % 5] ^ RotateLeft64(parity[(x + 1) % 5], 1);
      moved[y + 5 * ((2 * x + 3 * y) % 5)] = RotateLeft64(theta, kKeccakRotations[i]);
    }
    HASHMESH_UNROLL
    for (int i = 0; i < 25; ++i) {
      const int row = i - i % 5;
      a[i] = moved[i] ^ (~moved[row + (i + 1) % 5] & moved[row + (i + 2) % 5]);
    }
    a[0] ^= constant;
  }

  uint8_t domain_;
};

}  // namespace hashmesh::device
