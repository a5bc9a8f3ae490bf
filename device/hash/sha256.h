// SHA-256, as in FIPS 180-4. See algorithm.h for the interface.
#pragma once

#include "device/hash/words.h"

namespace hashmesh::device {

HASHMESH_TABLE uint32_t kSha256RoundConstants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

struct Sha256 {
  using Word = uint32_t;
  static constexpr uint32_t kBlockBytes = 64;
  static constexpr uint32_t kStateWords = 8;
  static constexpr bool kBigEndian = true;

  HASHMESH_NODE static uint64_t Blocks(uint64_t size) { return (size + 8) / kBlockBytes + 1; }

  HASHMESH_NODE static void Pad(uint8_t* block, uint64_t index, uint64_t size) {
    if (index == size / kBlockBytes) block[size % kBlockBytes] = 0x80;
    if (index + 1 != Blocks(size)) return;
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) block[63 - i] = static_cast<uint8_t>(size * 8 >> (8 * i));
  }

  template <class W>
  HASHMESH_NODE static void Start(W* state) {
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) state[i] = W{} + kInitialWords[i];
  }

  // Uses up `w`, in which it keeps the last 16 words of the message schedule.
  template <class W>
  HASHMESH_NODE static void Absorb(W* state, W* w) {
    W v[8];
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) v[i] = state[i];
    HASHMESH_UNROLL
    for (int t = 0; t < 64; ++t) {
      if (t >= 16)
        w[t % 16] += Mix(w[(t + 1) % 16], 7, 18, 3) + w[(t + 9) % 16] + Mix(w[(t + 14) % 16], 17, 19, 10);
      // The names move from round to round, so that the values need not.
      const W a = v[(64 - t) % 8];
      const W b = v[(65 - t) % 8];
      const W c = v[(66 - t) % 8];
      const W e = v[(68 - t) % 8];
      const W f = v[(69 - t) % 8];
      const W g = v[(70 - t) % 8];
      W& d = v[(67 - t) % 8];
      W& h = v[(71 - t) % 8];
      h += (w[t % 16] + kSha256RoundConstants[t]) + Select(e, f, g) + Sigma(e, 6, 11, 25);
      d += h;
      h += Sigma(a, 2, 13, 22) + ((a & b) | (c & (a | b)));
    }
    HASHMESH_UNROLL
    for (int i = 0; i < 8; ++i) state[i] += v[i];
  }

  // The padding is made of constants here, so the compiler does its share of the schedule.
  template <uint32_t kBytes, class W>
  HASHMESH_NODE static void HashShort(const W* message, W* digest) {
    constexpr uint32_t kWords = kBytes < 56 ? 16 : 32;
    W padded[kWords];
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kWords; ++i) padded[i] = i < kBytes / 4 ? message[i] : W{};
    padded[kBytes / 4] += 0x80000000U;
    padded[kWords - 1] += kBytes * 8;
    Start(digest);
    Absorb(digest, padded);
    if constexpr (kWords > 16) Absorb(digest, padded + 16);
  }

 private:
  template <class W>
  HASHMESH_NODE static W Sigma(W x, int first, int second, int third) {
    return RotateRight32(x, first) ^ RotateRight32(x, second) ^ RotateRight32(x, third);
  }

  template <class W>
  HASHMESH_NODE static W Mix(W x, int first, int second, int shift) {
    return RotateRight32(x, first) ^ RotateRight32(x, second) ^ (x >> shift);
  }
};

}  // namespace hashmesh::device
