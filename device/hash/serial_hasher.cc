#include "device/hash/serial_hasher.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "device/hash/blake3.h"
#include "device/hash/keccak.h"
#include "device/hash/sha256.h"
#include "device/stages/arguments.h"

namespace hashmesh::device {
namespace {

static_assert(std::endian::native == std::endian::little);

// `Word` is a uint64_t, or a vector whose first lane is used.
template <class Word>
void AbsorbAs(uint64_t* saved, const uint8_t* data, size_t blocks) {
  Word state[Keccak::kStateWords];
  for (size_t i = 0; i < Keccak::kStateWords; ++i) state[i] = Word{saved[i]};
  for (; blocks != 0; --blocks) {
    Word block[Keccak::kBlockBytes / 8];
    for (Word& word : block) {
      uint64_t bits = 0;
      memcpy(&bits, std::exchange(data, data + sizeof(bits)), sizeof(bits));
      word = Word{bits};
    }
    Keccak::Absorb(state, block);
  }
  for (size_t i = 0; i < Keccak::kStateWords; ++i) memcpy(&saved[i], &state[i], sizeof(uint64_t));
}

#ifdef __x86_64__
// AVX-512 has registers for the whole state, and logic on three words at once.
[[gnu::flatten, gnu::target("avx512vl")]] void AbsorbInVectors(uint64_t* saved, const uint8_t* data,
                                                               size_t blocks) {
  using Vector [[gnu::vector_size(16)]] = uint64_t;
  AbsorbAs<Vector>(saved, data, blocks);
}
#endif

[[gnu::flatten]] void AbsorbKeccak(uint64_t* saved, const uint8_t* data, size_t blocks) {
#ifdef __x86_64__
  if (blocks > 1 && __builtin_cpu_supports("avx512vl")) return AbsorbInVectors(saved, data, blocks);
#endif
  AbsorbAs<uint64_t>(saved, data, blocks);
}

}  // namespace

void SerialHasher::Start(Algorithm algorithm) {
  algorithm_ = algorithm;
  buffered_ = levels_ = 0;
  absorbed_bytes_ = 0;
  if (algorithm == Algorithm::kSha256) {
    SHA256_Init(&sha256_);
  } else if (algorithm != Algorithm::kBlake3) {
    Keccak::Start(keccak_);
  }
}

void SerialHasher::Update(const uint8_t* data, size_t size) {
  if (algorithm_ == Algorithm::kSha256) {
    SHA256_Update(&sha256_, data, size);
    return;
  }
  const size_t unit = algorithm_ == Algorithm::kBlake3 ? kChunkBytes : Keccak::kBlockBytes;
  while (size != 0) {
    if (buffered_ == unit) {
      AbsorbUnits(buffer_, 1);
      buffered_ = 0;
    }
    size_t taken = std::min(size, unit - buffered_);
    if (buffered_ == 0 && size > unit) {
      taken = (size - 1) / unit * unit;
      AbsorbUnits(data, taken / unit);
    } else {
      memcpy(buffer_ + buffered_, data, taken);
      buffered_ += taken;
    }
    data += taken;
    size -= taken;
  }
}

void SerialHasher::AbsorbUnits(const uint8_t* data, size_t units) {
  if (algorithm_ == Algorithm::kBlake3) {
    for (size_t i = 0; i < units; ++i) {
      uint32_t value[8];
      HashChunk(data + i * kChunkBytes, kChunkBytes, 0, value);
      PushSubtree(value, kChunkBytes);
    }
    return;
  }
  AbsorbKeccak(keccak_, data, units);
}

void SerialHasher::Finish(uint8_t* digest) {
  if (algorithm_ == Algorithm::kBlake3) {
    FinishTree(digest);
  } else if (algorithm_ == Algorithm::kSha256) {
    SHA256_Final(digest, &sha256_);
  } else {
    // Keccak's padding does not depend on how many blocks came before.
    const uint64_t blocks = Keccak::Blocks(buffered_);
    memset(buffer_ + buffered_, 0, blocks * Keccak::kBlockBytes - buffered_);
    for (uint64_t i = 0; i < blocks; ++i)
      Keccak(algorithm_).Pad(buffer_ + i * Keccak::kBlockBytes, i, buffered_);
    AbsorbUnits(buffer_, blocks);
    memcpy(digest, keccak_, kDigestBytes);
  }
}

void SerialHasher::Repeat(uint8_t* digest) {
  Start(algorithm_);
  if (algorithm_ != Algorithm::kSha256) {
    Update(digest, kDigestBytes);
    return Finish(digest);
  }
  // It is one block, whose padding is known.
  uint8_t block[Sha256::kBlockBytes] = {};
  Sha256::Pad(block, 0, kDigestBytes);
  memcpy(block, digest, kDigestBytes);
  SHA256_Transform(&sha256_, block);
  uint32_t words[kDigestBytes / 4];
  std::ranges::transform(sha256_.h, words, [](uint32_t word) { return __builtin_bswap32(word); });
  memcpy(digest, words, kDigestBytes);
}

void SerialHasher::HashChunk(const uint8_t* data, uint32_t size, uint32_t root, uint32_t* value) const {
  const uint64_t counter = absorbed_bytes_ / kChunkBytes;
  Blake3::Start(value);
  for (uint32_t i = 0; i < Blake3::Blocks(size); ++i) {
    uint32_t block[16] = {};
    memcpy(block, data + size_t{i} * Blake3::kBlockBytes, Blake3::BlockSize(i, size));
    Blake3::Compress(value, block,
                     {static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32),
                      Blake3::BlockSize(i, size), Blake3::BlockFlags(i, size, root)});
  }
}

void SerialHasher::UpdateWithSubtree(const uint8_t* value) {
  if (buffered_ != 0) AbsorbUnits(buffer_, 1);
  buffered_ = 0;
  uint32_t words[8];
  memcpy(words, value, sizeof(words));
  PushSubtree(words, kSubtreeBytes);
}

// Subtrees are joined only once something follows them, because the last join is the root's and takes its
// flag.
void SerialHasher::PushSubtree(const uint32_t* value, uint64_t size) {
  JoinSubtrees(std::popcount(absorbed_bytes_), 0);
  memcpy(subtrees_[levels_++], value, kDigestBytes);
  absorbed_bytes_ += size;
}

void SerialHasher::JoinSubtrees(uint32_t keep, uint32_t root) {
  for (; levels_ > keep; --levels_) {
    uint32_t children[16];
    memcpy(children, &subtrees_[levels_ - 2], sizeof(children));
    Blake3::Join(children, levels_ == 2 ? root : 0, subtrees_[levels_ - 2]);
  }
}

void SerialHasher::FinishTree(uint8_t* digest) {
  if (buffered_ != 0 || levels_ == 0) {
    uint32_t value[8];
    HashChunk(buffer_, buffered_, levels_ == 0 ? Blake3::kRoot : 0, value);
    PushSubtree(value, buffered_);
  }
  JoinSubtrees(1, Blake3::kRoot);
  memcpy(digest, subtrees_[0], kDigestBytes);
}

}  // namespace hashmesh::device
