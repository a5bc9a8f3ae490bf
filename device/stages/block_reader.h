// Reads a row of messages as padded blocks, one message to a lane.
#pragma once

#include "device/hash/words.h"
#include "device/lanes/collectives.h"
#include "device/node/work.h"

namespace hashmesh::device {

// Turns words as they lie in memory into the function's own, or back.
template <class Hash, class Row, uint32_t kWords>
HASHMESH_NODE void FixByteOrder(typename Row::Vector* words) {
  if constexpr (Hash::kBigEndian) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kWords; ++i) words[i] = Row::SwapBytes(words[i]);
  }
}

template <class Hash, class Row>
class BlockReader {
 public:
  using Vector = typename Row::Vector;
  static constexpr uint32_t kBlockWords = Hash::kBlockBytes / sizeof(typename Hash::Word);

  // A reader that starts at a multiple of this many blocks fetches no byte twice.
  static constexpr uint32_t kStripBlocks = kStripBytes / Hash::kBlockBytes;

  // The messages lie end to end, and spare lanes have empty ones. Each is read behind `prefix` zeros: 0 or 1.
  HASHMESH_NODE BlockReader(const Hash& hash, const Lanes<Bytes, Row::kWidth>& messages, Work& work,
                            uint32_t prefix = 0)
      : hash_(hash),
        messages_(messages),
        work_(work),
        prefix_(prefix),
        window_(messages, kStripBlocks * Hash::kBlockBytes, work),
        blocks_(Map<Row::kWidth>([&](uint32_t lane) {
          return static_cast<uint32_t>(Hash::Blocks(prefix + messages[lane].size));
        })),
        most_blocks_(Reduce(blocks_, Larger{})) {}

  [[nodiscard]] HASHMESH_NODE uint32_t most_blocks() const { return most_blocks_; }

  // Reads block `index`, which is above any read before. Lanes whose message has ended get one of no meaning.
  HASHMESH_NODE void Read(uint32_t index, Vector* block) {
    const uint32_t zeros = index == 0 ? prefix_ : 0;
    const uint32_t offset = index * Hash::kBlockBytes + zeros - prefix_;
    const uint32_t room = Hash::kBlockBytes - zeros;
    window_.Reach(offset, room);
    const auto blocks = Map<Row::kWidth>([&](uint32_t lane) {
      const uint32_t size = messages_[lane].size;
      const uint32_t valid = size > offset ? Min(room, size - offset) : 0;
      uint8_t* bytes = Row::template FillBlock<Hash::kBlockBytes>(
          lane, valid != 0 ? window_.At(lane, offset) : nullptr, valid, work_);
      if (zeros != 0) PutZeroInFront(bytes);
      if (valid + zeros != Hash::kBlockBytes) hash_.Pad(bytes, index, prefix_ + size);
      return bytes;
    });
    Row::template Gather<kBlockWords>([&](uint32_t lane) { return blocks[lane]; }, block);
    FixByteOrder<Hash, Row, kBlockWords>(block);
  }

  // For the lanes whose last block is `index`, takes the digest from the front of `state`.
  HASHMESH_NODE void KeepEnded(uint32_t index, const Vector* state, Vector* digest) const {
    using Word = typename Hash::Word;
    const Vector ended =
        Row::Pack([&](uint32_t lane) { return blocks_[lane] == index + 1 ? ~Word{0} : Word{0}; });
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kDigestBytes / sizeof(Word); ++i) digest[i] = Select(ended, state[i], digest[i]);
  }

 private:
  HASHMESH_NODE static void PutZeroInFront(uint8_t* block) {
    uint32_t words[Hash::kBlockBytes / 4];
    memcpy(words, __builtin_assume_aligned(block, 4), sizeof(words));
    HASHMESH_UNROLL
    for (uint32_t i = Hash::kBlockBytes / 4 - 1; i != 0; --i) words[i] = words[i] << 8 | words[i - 1] >> 24;
    words[0] <<= 8;
    memcpy(__builtin_assume_aligned(block, 4), words, sizeof(words));
  }

  const Hash& hash_;
  const Lanes<Bytes, Row::kWidth>& messages_;
  Work& work_;
  uint32_t prefix_;
  typename Row::Window window_;
  Lanes<uint32_t, Row::kWidth> blocks_;
  uint32_t most_blocks_;
};

}  // namespace hashmesh::device
