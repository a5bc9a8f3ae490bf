// Rows on the CPU: as many messages as a SIMD vector has lanes, with word i of all of them in one vector.
// cuda/rows.cuh has the same interface.
#pragma once

#include <utility>

#include "device/node/work.h"

namespace hashmesh::device {

template <class Word, uint32_t kVectorBytes>
struct CpuRow {
  static constexpr uint32_t kWidth = kVectorBytes / sizeof(Word);
  using Vector [[gnu::vector_size(kVectorBytes)]] = Word;
  template <class T>
  using PerLane = Lanes<T, kWidth>;

  // Makes each lane's message readable, a strip at a time. The CPU reads messages where they lie.
  class Window {
   public:
    Window(const PerLane<Bytes>& messages, uint32_t /*strip_bytes*/, Work& /*work*/) : messages_(messages) {}
    void Reach(uint32_t /*offset*/, uint32_t /*size*/) {}
    [[nodiscard]] const uint8_t* At(uint32_t lane, uint32_t offset) const {
      return messages_[lane].data + offset;
    }

   private:
    const PerLane<Bytes>& messages_;
  };

  // For one lane to call. Gives a block that holds the `valid` bytes at `from` and then zeros. If they fill
  // it, it must not be written to.
  template <uint32_t kBlockBytes>
  static uint8_t* FillBlock(uint32_t lane, const uint8_t* from, uint32_t valid, Work& work) {
    if (valid == kBlockBytes) return const_cast<uint8_t*>(from);
    uint8_t* block = reinterpret_cast<uint8_t*>(work.words) + size_t{lane} * kBlockBytes;
    memset(block, 0, kBlockBytes);
    if (valid != 0) memcpy(block, from, valid);
    return block;
  }

  // Lane i of the result holds f(i).
  template <class F>
  static Vector Pack(F f) {
    const PerLane<Word> values = Map<kWidth>([&](uint32_t lane) { return static_cast<Word>(f(lane)); });
    Vector packed;
    memcpy(&packed, &values, sizeof(packed));
    return packed;
  }

  static Vector SwapBytes(Vector words) { return SwapBytes(words, std::make_index_sequence<kVectorBytes>()); }

  // Reads kWords words for each lane from `address(lane)`.
  template <uint32_t kWords, uint32_t kAlignment = 4, class Address>
  static void Gather(Address address, Vector* words) {
    constexpr uint32_t kZipped = std::bit_floor(kWords);
    Vector matrix[kZipped];
    HASHMESH_UNROLL
    for (uint32_t lane = 0; lane < kWidth; ++lane) {
      if constexpr (kZipped >= kWidth) {
        HASHMESH_UNROLL
        for (uint32_t i = 0; i < kZipped / kWidth; ++i) {
          memcpy(&matrix[lane * kZipped / kWidth + i], address(lane) + i * kVectorBytes, kVectorBytes);
        }
      } else {
        memcpy(reinterpret_cast<Word*>(matrix) + lane * kZipped, address(lane), kZipped * sizeof(Word));
      }
    }
    Transpose<kWidth, kZipped>(matrix, words);
    for (uint32_t i = kZipped; i < kWords; ++i) {
      words[i] = Pack([&](uint32_t lane) {
        Word word;
        memcpy(&word, address(lane) + i * sizeof(Word), sizeof(word));
        return word;
      });
    }
  }

  // Writes kWords words of each lane to `address(lane)`, unless that is null.
  template <uint32_t kWords, class Address>
  static void Scatter(const Vector* words, Address address) {
    Vector matrix[kWords];
    Transpose<kWords, kWords>(words, matrix);
    Each<kWidth>([&](uint32_t lane) {
      if (uint8_t* to = address(lane))
        memcpy(to, reinterpret_cast<Word*>(matrix) + lane * kWords, kWords * sizeof(Word));
    });
  }

  // Whether `LoadRow` can read from there.
  static bool CanLoadRow(const uint8_t* /*from*/) { return true; }

  // Reads `count` messages of kBytes that lie end to end.
  template <uint32_t kBytes>
  static void LoadRow(const uint8_t* from, uint32_t count, Work& /*work*/, Vector* words) {
    HASHMESH_UNROLL
    for (uint32_t line = 0; line < kWidth * kBytes; line += 64)
      __builtin_prefetch(from + line + kPrefetchBytes);
    Gather<kBytes / sizeof(Word)>([&](uint32_t lane) { return from + (lane < count ? lane * kBytes : 0); },
                                  words);
  }

  // Writes the first `count` lanes' digests end to end.
  static void StoreRow(const Vector* digests, uint32_t count, Work& /*work*/, uint8_t* to) {
    constexpr uint32_t kWords = kDigestBytes / sizeof(Word);
    Vector matrix[kWords];
    Transpose<kWords, kWords>(digests, matrix);
    if (count == kWidth) {
      HASHMESH_UNROLL
      for (uint32_t i = 0; i < kWords; ++i) memcpy(to + i * kVectorBytes, &matrix[i], kVectorBytes);
    } else {
      memcpy(to, matrix, size_t{count} * kDigestBytes);
    }
  }

  // Keeps kWords vectors between slices.
  template <uint32_t kWords>
  struct Spill {
    Vector saved[kWords];
    void Save(const Vector* words) { memcpy(saved, words, sizeof(saved)); }
    void Restore(Vector* words) const { memcpy(words, saved, sizeof(saved)); }
  };

 private:
  static constexpr uint32_t kPrefetchBytes = 2048;

  template <size_t... kIndex>
  static Vector SwapBytes(Vector words, std::index_sequence<kIndex...> /*bytes*/) {
    using ByteVector = typename CpuRow<uint8_t, kVectorBytes>::Vector;
    const auto bytes = reinterpret_cast<ByteVector>(words);
    return reinterpret_cast<Vector>(__builtin_shufflevector(bytes, bytes, (kIndex ^ (sizeof(Word) - 1))...));
  }

  // Interleaves the lower or upper halves of two vectors.
  template <uint32_t kHalf, size_t... kIndex>
  static Vector Zip(Vector a, Vector b, std::index_sequence<kIndex...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (kIndex / 2 + kHalf * kWidth / 2 + kIndex % 2 * kWidth)...);
  }

  // Transposes a matrix of kRows rows that fills kVectors vectors. Each perfect shuffle rotates the bits of a
  // word's index by one, so log2(kRows) of them move the row number from the top to the bottom.
  template <uint32_t kRows, uint32_t kVectors>
  static void Transpose(const Vector* from, Vector* to) {
    Vector zipped[kVectors];
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kVectors / 2; ++i) {
      zipped[2 * i] = Zip<0>(from[i], from[i + kVectors / 2], std::make_index_sequence<kWidth>());
      zipped[2 * i + 1] = Zip<1>(from[i], from[i + kVectors / 2], std::make_index_sequence<kWidth>());
    }
    if constexpr (kRows > 2) {
      Transpose<kRows / 2, kVectors>(zipped, to);
    } else {
      HASHMESH_UNROLL
      for (uint32_t i = 0; i < kVectors; ++i) to[i] = zipped[i];
    }
  }
};

template <uint32_t kVectorBytes>
struct CpuRows {
  template <class Word>
  using Row = CpuRow<Word, kVectorBytes>;
};

}  // namespace hashmesh::device
