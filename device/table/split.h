// Growth, one bucket at a time. No other op may be using the table.
#pragma once

#include "device/table/table.h"

namespace hashmesh::device {

// Makes a new bucket from the keys of its twin that now belong in it. It writes both chains anew, into the
// slabs that it has already read, so it never needs another: those that are left over stay, empty, at the end
// of the twin's chain.
class Splitter {
 public:
  // `scratch` has room for four slabs.
  HASHMESH_NODE Splitter(const Table& table, uint32_t* scratch) : table_(table), scratch_(scratch) {}

  HASHMESH_NODE void Split(uint32_t bucket) {
    Chain moved{.slab = table_.Bucket(bucket), .slots = scratch_};
    if (bucket < kLeastBuckets) return Write(moved, 0);
    const uint32_t new_bit = 1U << (BitWidth(bucket) - 1);
    Chain kept{.slab = table_.Bucket(bucket - new_bit), .slots = scratch_ + 4 * kWarpLanes};
    spare_ = kept.slab->words[kSlabSlots];
    for (const Slab* slab = kept.slab; slab != nullptr;) {
      const auto words = Map([&](uint32_t lane) { return slab->words[lane]; });
      const uint32_t used = Ballot([&](uint32_t lane) { return lane < kSlabSlots && words[lane] != 0; });
      const uint32_t moving =
          used & Ballot([&](uint32_t lane) { return (words[lane] >> 32 & new_bit / kLeastBuckets) != 0; });
      slab = table_.Follow(Broadcast(words, kSlabSlots));
      Push(moved, words, moving);
      Push(kept, words, used & ~moving);
    }
    Write(moved, 0);
    for (uint64_t link = 1; link != 0; kept.slab = table_.Follow(link)) Write(kept, link = TakeSpare());
  }

 private:
  struct Chain {
    Slab* slab;       // The next to write.
    uint32_t* slots;  // Those that wait for it, in halves.
    uint32_t count;
  };

  // A slab is written only when more follows, and by then a slab for that has been read.
  HASHMESH_NODE void Push(Chain& chain, const Lanes<uint64_t>& words, uint32_t mask) {
    Each([&](uint32_t lane) {
      if (HasLane(mask, lane))
        memcpy(chain.slots + 2 * (chain.count + RankIn(mask, lane)), &words[lane], sizeof(uint64_t));
    });
    chain.count += CountOnes(mask);
    if (chain.count <= kSlabSlots) return;
    const uint64_t link = TakeSpare();
    Write(chain, link);
    chain.slab = table_.Follow(link);
  }

  HASHMESH_NODE uint64_t TakeSpare() {
    const uint64_t link = spare_;
    if (link != 0) spare_ = table_.Follow(link)->words[kSlabSlots];
    return link;
  }

  HASHMESH_NODE static void Write(Chain& chain, uint64_t link) {
    const auto slot = [&](uint32_t index) {
      uint64_t word = 0;
      if (index < chain.count) memcpy(&word, chain.slots + 2 * index, sizeof(word));
      return word;
    };
    SyncLanes();
    Each([&](uint32_t lane) { chain.slab->words[lane] = lane < kSlabSlots ? slot(lane) : link; });
    const auto rest = Map([&](uint32_t lane) { return slot(kSlabSlots + lane); });
    SyncLanes();
    Each([&](uint32_t lane) { memcpy(chain.slots + 2 * lane, &rest[lane], sizeof(uint64_t)); });
    SyncLanes();
    chain.count -= Min(chain.count, kSlabSlots);
  }

  const Table& table_;
  uint32_t* scratch_;
  uint64_t spare_ = 0;  // A link to the first slab of the old chain that is not yet reused.
};

}  // namespace hashmesh::device
