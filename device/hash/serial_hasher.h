// Hashes one message on one CPU core, in pieces of any size and in constant memory. Trivially copyable, so a
// message can pause on one node and go on at another.
#pragma once

#include <openssl/sha.h>

#include <cstddef>
#include <cstdint>

#include "device/hash/algorithm.h"

namespace hashmesh::device {

class SerialHasher {
 public:
  void Start(Algorithm algorithm);
  void Update(const uint8_t* data, size_t size);

  // BLAKE3 only: takes the chaining value of the next kSubtreeBytes in place of those bytes. The message so
  // far must be a multiple of that size. The last subtree may be shorter, but must not be the whole message.
  void UpdateWithSubtree(const uint8_t* value);

  // Writes kDigestBytes. The hasher must then be started again.
  void Finish(uint8_t* digest);

  // Replaces a digest with its own, by the algorithm last started. The hasher must then be started again.
  void Repeat(uint8_t* digest);

 private:
  static constexpr size_t kChunkBytes = 1024;
  static constexpr size_t kTreeLevels = 55;  // Enough for 2^64 bytes.

  void AbsorbUnits(const uint8_t* data, size_t units);
  void HashChunk(const uint8_t* data, uint32_t size, uint32_t root, uint32_t* value) const;
  void PushSubtree(const uint32_t* value, uint64_t size);
  void JoinSubtrees(uint32_t keep, uint32_t root);
  void FinishTree(uint8_t* digest);

  Algorithm algorithm_;
  // The last unit (a block, or a BLAKE3 chunk) waits in `buffer_` until more bytes follow.
  uint32_t buffered_;
  uint32_t levels_;
  uint64_t absorbed_bytes_;
  // OpenSSL uses the CPU's SHA instructions, which beat any portable code on one message.
  SHA256_CTX sha256_;
  uint64_t keccak_[25];
  uint32_t subtrees_[kTreeLevels][8];  // BLAKE3's chaining values, the largest subtree first.
  uint8_t buffer_[kChunkBytes];
};

}  // namespace hashmesh::device
