// The memory of an index: a slab hash table that grows by linear hashing. It all lies in device memory, in
// chunks, so growing never moves anything.
//
// A bucket is a chain of slabs, and a warp reads a whole slab at once. A slot holds only a fingerprint and
// the number of an entry. The entries lie densely in a pool of their own, which keeps a key's cost near 70
// bytes at any load.
#pragma once

#include <cstdint>

#include "device/table/entry.h"

namespace hashmesh::device {

// A slot is 0, or a fingerprint, which is never 0, above an entry's number. The last word is the link: the
// next slab's number plus 1, above the bit that locks the bucket if this is its first slab.
inline constexpr uint32_t kSlabSlots = 31;
struct alignas(128) Slab {
  uint64_t words[kSlabSlots + 1];
};

inline constexpr uint32_t kChunkSlabs = 2048;
// The low bits of a key's hash pick its bucket. Its fingerprint starts above those that so many buckets take,
// so it holds each bit that a split will ask for, and no split reads a key.
inline constexpr uint32_t kLeastBuckets = kChunkSlabs;
inline constexpr uint32_t kChunkEntries = 32 * 1024;
inline constexpr uint32_t kNoEntry = ~0U;

// The keys of a turn that meet at one entry bid for it, and the highest bid wins. Between turns a claim is 0
// or kFreeClaim.
inline constexpr uint32_t kFreshClaim = 1U << 31;  // Beside the bid: this turn made the entry.
inline constexpr uint32_t kFreeClaim = ~0U;

struct EntryChunk {
  IndexEntry entries[kChunkEntries];
  uint32_t claims[kChunkEntries];
  uint32_t free_stack[kChunkEntries];  // This chunk's part of the stack of free entries' numbers.
};

// What a writer's turn has taken so far. It starts as zeros.
struct TurnCounts {
  uint32_t entries;
  uint32_t slabs;
  uint32_t changes;
  uint32_t unused;
};

// The table as it stands at the start of a wave. The host has made room for all that the wave could add.
struct TableView {
  Slab* const* bucket_chunks;
  Slab* const* overflow_chunks;
  EntryChunk* const* entry_chunks;
  TurnCounts* counts;
  uint32_t buckets;
  uint32_t overflow_slabs;  // In use.
  uint32_t entries;         // Ever used.
  uint32_t free_entries;
  uint32_t seeds[8];  // Secret, so that no client can choose keys that collide.
};

}  // namespace hashmesh::device
