#include "device/hash/serial_hasher.h"

// OpenSSL's newer interface hides the state, and costs more for each call than a short message does.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "device/hash/blake3.h"
#include "device/hash/keccak.h"
#include "device/hash/sha256.h"
#include "device/stages/arguments.h"

namespace hashmesh::device {
namespace {

static_assert(std::endian::native == std::endian::little);

// OpenSSL uses the CPU's SHA instructions, which beat any portable code on a single message.
void AbsorbSha256(uint32_t* state, const uint8_t* data, size_t blocks) {
  SHA256_CTX context;
  context.Nl = context.Nh = context.num = 0;
  memcpy(context.h, state, sizeof(context.h));
  SHA256_Update(&context, data, blocks * Sha256::kBlockBytes);
  memcpy(state, context.h, sizeof(context.h));
}

[[gnu::flatten]] void AbsorbKeccak(uint64_t* saved, const uint8_t* data, size_t blocks) {
  uint64_t state[Keccak::kStateWords];
  memcpy(state, saved, sizeof(state));
  for (size_t i = 0; i < blocks; ++i) {
    uint64_t block[Keccak::kBlockBytes / 8];
    memcpy(block, data + i * sizeof(block), sizeof(block));
    Keccak::Absorb(state, block);
  }
  memcpy(saved, state, sizeof(state));
}

}  // namespace

void SerialHasher::Start(Algorithm algorithm) {
  algorithm_ = algorithm;
  buffered_ = levels_ = 0;
  absorbed_bytes_ = 0;
  if (algorithm == Algorithm::kSha256) {
    Sha256::Start(sha256_);
  } else if (algorithm != Algorithm::kBlake3) {
    Keccak::Start(keccak_);
  }
}

size_t SerialHasher::UnitBytes() const {
  if (algorithm_ == Algorithm::kBlake3) return kChunkBytes;
  return algorithm_ == Algorithm::kSha256 ? Sha256::kBlockBytes : Keccak::kBlockBytes;
}

void SerialHasher::Update(const uint8_t* data, size_t size) {
  const size_t unit = UnitBytes();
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
  if (algorithm_ == Algorithm::kSha256) {
    AbsorbSha256(sha256_, data, units);
  } else {
    AbsorbKeccak(keccak_, data, units);
  }
  absorbed_bytes_ += units * UnitBytes();
}

void SerialHasher::Finish(uint8_t* digest) {
  const uint64_t size = absorbed_bytes_ + buffered_;
  const auto pad_and_absorb = [&]<class Hash>(const Hash& hash) {
    const uint64_t first = absorbed_bytes_ / Hash::kBlockBytes;
    const uint64_t blocks = Hash::Blocks(size) - first;
    memset(buffer_ + buffered_, 0, blocks * Hash::kBlockBytes - buffered_);
    for (uint64_t i = 0; i < blocks; ++i) hash.Pad(buffer_ + i * Hash::kBlockBytes, first + i, size);
    AbsorbUnits(buffer_, blocks);
  };
  if (algorithm_ == Algorithm::kBlake3) {
    FinishTree(digest);
  } else if (algorithm_ == Algorithm::kSha256) {
    pad_and_absorb(Sha256{});
    for (uint32_t& word : sha256_) word = __builtin_bswap32(word);
    memcpy(digest, sha256_, kDigestBytes);
  } else {
    pad_and_absorb(Keccak(algorithm_));
    memcpy(digest, keccak_, kDigestBytes);
  }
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
