// The tree engine. kMerkle reduces `count` segments, and writes a byte for each: 1 if two
// siblings in it were equal and the scheme flags that.
//
// First each lane reduces a subtree of its own, so that all lanes work at every step. Then the lanes combine
// what is left, level by level. A parent takes the place of its left child.
#pragma once

#include "device/stages/block_reader.h"
#include "device/stages/merkle_schemes.h"
#include "device/stages/record.h"
#include "device/stages/spread.h"
#include "device/stages/table.h"

namespace hashmesh::device {

template <class Scheme, class Rows>
class TreeReducer {
 public:
  HASHMESH_NODE explicit TreeReducer(Work& work) : work_(work) {}

  HASHMESH_NODE void Run() {
    HASHMESH_NO_UNROLL
    for (uint32_t first = 0; first < work_.tile.count; first += kWidth) {
      count_ = Min(kWidth, work_.tile.count - first);
      segments_ = FetchTable(work_, work_.tile.merkle.segments + first, count_);
      Each<kWidth>([&](uint32_t lane) {
        Twins()[lane] = 0;
        if (lane < count_) DigestWords{{segments_[lane].leaves}}.Store(LengthChunk(lane));
      });
      const uint32_t levels =
          Reduce(ForEachSegment([](const Segment& segment) { return JoinsOf(segment); }), Larger{});
      HASHMESH_NO_UNROLL
      for (uint32_t level = 0; level < levels;) {
        const uint32_t top = level == 0 ? kLaneLevels : level + 1;
        ReduceSubtrees(level, top);
        level = top;
      }
      WriteParents();
      Each<kWidth>([&](uint32_t lane) {
        if (lane < count_) work_.output[first + lane] = Twins()[lane];
      });
    }
  }

 private:
  using Hash = typename Scheme::Hash;
  using Row = typename Rows::template Row<typename Hash::Word>;
  static constexpr uint32_t kWidth = Row::kWidth;
  static constexpr uint32_t kWords = kDigestBytes / sizeof(typename Hash::Word);
  static constexpr uint32_t kLaneLevels = 3;

  struct Pair {
    const uint8_t* left;
    const uint8_t* right;
    uint8_t* parent;  // Null if the lane has nothing to join.
  };

  HASHMESH_NODE static uint32_t JoinsOf(const Segment& segment) {
    return segment.levels + (segment.mixes ? 1 : 0);
  }
  // How many of a segment's nodes lie under one node `level` levels above them.
  HASHMESH_NODE static uint32_t Span(uint32_t level) { return 1U << Min(level, kSegmentLevels); }

  [[nodiscard]] HASHMESH_NODE uint32_t* Twins() const { return work_.marks[1]; }
  [[nodiscard]] HASHMESH_NODE uint8_t* LengthChunk(uint32_t segment) const {
    return reinterpret_cast<uint8_t*>(work_.words) + size_t{segment} * kDigestBytes;
  }

  template <class F>
  [[nodiscard]] HASHMESH_NODE Lanes<uint32_t, kWidth> ForEachSegment(F f) const {
    return Map<kWidth>([&](uint32_t lane) { return lane < count_ ? f(segments_[lane]) : 0U; });
  }

  // Each lane takes a subtree from `bottom` up to `top`.
  HASHMESH_NODE void ReduceSubtrees(uint32_t bottom, uint32_t top) const {
    const auto subtrees = ForEachSegment([&](const Segment& segment) {
      return bottom < JoinsOf(segment) ? DivideUp<uint32_t>(segment.count, Span(top)) : 0;
    });
    Spread(subtrees, work_.marks[0], 0,
           [&](const Lanes<Item, kWidth>& items, uint32_t /*first*/, uint32_t used) {
             HASHMESH_NO_UNROLL
             for (uint32_t level = bottom; level < top; ++level) {
               HASHMESH_NO_UNROLL
               for (uint32_t offset = 0; offset < Span(top); offset += Span(level + 1)) {
                 Join(Map<kWidth>([&](uint32_t lane) {
                   const Pair idle{LengthChunk(0), LengthChunk(0), nullptr};
                   return lane < used ? FindPair(items[lane].owner, level,
                                                 items[lane].index * Span(top) + offset, idle)
                                      : idle;
                 }));
               }
             }
             return true;
           });
  }

  [[nodiscard]] HASHMESH_NODE Pair FindPair(uint32_t index, uint32_t level, uint32_t left,
                                            const Pair& idle) const {
    const Segment& segment = segments_[index];
    if (level >= JoinsOf(segment) || left >= segment.count) return idle;
    uint8_t* node = segment.nodes + size_t{left} * kDigestBytes;
    if (level == segment.levels) return {node, LengthChunk(index), node};
    if (left + Span(level) >= segment.count) {
      if (Scheme::kLone == Lone::kRises) return idle;
      if (Scheme::kLone == Lone::kPairsWithItself) return {node, node, node};
      return {node, work_.tile.merkle.zero_roots + size_t{segment.level + level} * kDigestBytes, node};
    }
    const uint8_t* sibling = node + size_t{Span(level)} * kDigestBytes;
    if constexpr (Scheme::kFlagsTwins || Scheme::kSortsPairs) {
      const int sign = Compare(node, ByteOrder::kBigEndian, sibling, ByteOrder::kBigEndian);
      if (Scheme::kFlagsTwins && sign == 0) Twins()[index] = 1;
      if (Scheme::kSortsPairs && sign > 0) return {sibling, node, node};
    }
    return {node, sibling, node};
  }

  HASHMESH_NODE static void Join(const Lanes<Pair, kWidth>& pairs) {
    if (Ballot<kWidth>([&](uint32_t lane) { return pairs[lane].parent != nullptr; }) == 0) return;
    typename Row::Vector children[2 * kWords];
    typename Row::Vector parent[kWords];
    Row::template Gather<kWords, 16>([&](uint32_t lane) { return pairs[lane].left; }, children);
    Row::template Gather<kWords, 16>([&](uint32_t lane) { return pairs[lane].right; }, children + kWords);
    FixByteOrder<Hash, Row, 2 * kWords>(children);
    Scheme::Join(children, parent);
    FixByteOrder<Hash, Row, kWords>(parent);
    Row::template Scatter<kWords>(parent, [&](uint32_t lane) { return pairs[lane].parent; });
  }

  HASHMESH_NODE void WriteParents() const {
    const auto parents = ForEachSegment(
        [](const Segment& segment) { return DivideUp<uint32_t>(segment.count, Span(segment.levels)); });
    Spread(
        parents, work_.marks[0], 0, [&](const Lanes<Item, kWidth>& items, uint32_t /*first*/, uint32_t used) {
          Each<kWidth>([&](uint32_t lane) {
            if (lane >= used) return;
            const Segment& segment = segments_[items[lane].owner];
            const size_t offset = size_t{items[lane].index} * kDigestBytes;
            DigestWords::Load(segment.nodes + offset * Span(segment.levels)).Store(segment.parents + offset);
          });
          return true;
        });
  }

  Work& work_;
  // The segments in hand, at most one for each lane.
  const Segment* segments_ = nullptr;
  uint32_t count_ = 0;
};

template <class Rows>
HASHMESH_NODE Step Merkle(Work& work) {
  switch (work.tile.merkle.scheme) {
    case MerkleScheme::kBitcoin:
      TreeReducer<BitcoinScheme, Rows>(work).Run();
      break;
    case MerkleScheme::kRfc6962:
      TreeReducer<Rfc6962Scheme, Rows>(work).Run();
      break;
    case MerkleScheme::kSsz:
      TreeReducer<SszScheme, Rows>(work).Run();
      break;
    case MerkleScheme::kOpenZeppelin:
      TreeReducer<OpenZeppelinScheme, Rows>(work).Run();
      break;
  }
  return {};
}

}  // namespace hashmesh::device
