// The operations of the slab hash table. All lanes call them, each with a key of its own. The warp reads
// their slabs in turn: each lane compares one slot's fingerprint, and a ballot finds the match. Then each
// lane checks its own whole key.
//
// Finding takes no lock. A writer locks a bucket, and publishes a slot only after its entry. The lanes try
// for their locks all at once, and none holds one while the warp waits, so there can be no deadlock.
#pragma once

#include "device/lanes/atomics.h"
#include "device/stages/record.h"

namespace hashmesh::device {

class Table {
 public:
  HASHMESH_NODE explicit Table(const TableView& view) : view_(view) {}

  // One lane calls each of these.
  [[nodiscard]] HASHMESH_NODE IndexEntry& EntryAt(uint32_t entry) const {
    return ChunkOf(entry).entries[entry % kChunkEntries];
  }
  [[nodiscard]] HASHMESH_NODE uint32_t& ClaimAt(uint32_t entry) const {
    return ChunkOf(entry).claims[entry % kChunkEntries];
  }
  [[nodiscard]] HASHMESH_NODE uint32_t& FreeAt(uint32_t height) const {
    return ChunkOf(height).free_stack[height % kChunkEntries];
  }
  [[nodiscard]] HASHMESH_NODE Slab* Bucket(uint32_t bucket) const {
    return &view_.bucket_chunks[bucket / kChunkSlabs][bucket % kChunkSlabs];
  }

  // The slab that a link leads to, or null.
  [[nodiscard]] HASHMESH_NODE Slab* Follow(uint64_t link) const {
    const auto slab = static_cast<uint32_t>(link >> 1) - 1;
    return link >> 1 == 0 ? nullptr : &view_.overflow_chunks[slab / kChunkSlabs][slab % kChunkSlabs];
  }

  // The entries of the lanes in `mask`. The other lanes, and keys that are not there, get kNoEntry.
  [[nodiscard]] HASHMESH_NODE Lanes<uint32_t> Find(const Lanes<DigestWords>& keys, uint32_t mask) const {
    Lanes<Probe> probes = Begin(keys);
    if (view_.buckets != 0) Search(keys, mask, probes);
    return Map([&](uint32_t lane) { return probes[lane].entry; });
  }

  // The same, but a key that is not there is added, with a claim of kFreshClaim and a tag of 0. Nothing may
  // be removed meanwhile.
  [[nodiscard]] HASHMESH_NODE Lanes<uint32_t> FindOrAdd(const Lanes<DigestWords>& keys, uint32_t mask) const {
    Lanes<Probe> probes = Begin(keys);
    for (uint32_t left = Search(keys, mask, probes); left != 0;) {
      const uint32_t locked = Lock(left, probes);
      // Keys take a chain's first free place, so if that is still free, none has come since the search.
      const uint32_t stale = Ballot([&](uint32_t lane) {
        return HasLane(locked, lane) && Atomic<uint64_t>(*probes[lane].word).load(kRelaxed) >> 1 != 0;
      });
      Add(keys, (locked & ~stale) | Search(keys, stale, probes), probes);
      Unlock(locked, probes);
      left = Search(keys, left & ~locked, probes);
    }
    return Map([&](uint32_t lane) { return probes[lane].entry; });
  }

  // Empties the keys' slots. The keys are there, and differ. Freeing their entries is the caller's job.
  HASHMESH_NODE void Unlink(const Lanes<DigestWords>& keys, uint32_t mask) const {
    Lanes<Probe> probes = Begin(keys);
    for (uint32_t left = mask; left != 0;) {
      const uint32_t locked = Lock(left, probes);
      Search(keys, locked, probes);
      Each([&](uint32_t lane) {
        if (HasLane(locked, lane)) Atomic<uint64_t>(*probes[lane].word).store(0, kRelaxed);
      });
      Unlock(locked, probes);
      left &= ~locked;
    }
  }

  // Takes a number from `counter` for each lane in `mask`, and returns the first.
  HASHMESH_NODE static uint32_t Take(uint32_t& counter, uint32_t mask) {
    return mask == 0 ? 0
                     : Once([&] { return Atomic<uint32_t>(counter).fetch_add(CountOnes(mask), kRelaxed); });
  }

 private:
  // A bit for each slot of a slab.
  struct Slots {
    uint32_t matching;
    uint32_t free;
  };

  struct Probe {
    Slab* bucket;
    uint32_t fingerprint;
    uint32_t entry;
    // The key's slot. If it has none: the chain's first free slot, or if the chain is full, its last link.
    uint64_t* word;
    bool full;
  };

  [[nodiscard]] HASHMESH_NODE EntryChunk& ChunkOf(uint32_t entry) const {
    return *view_.entry_chunks[entry / kChunkEntries];
  }

  // NH is universal over all 32 bytes.
  [[nodiscard]] HASHMESH_NODE uint64_t HashOf(const DigestWords& key) const {
    uint64_t hash = 0;
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < 4; ++i) {
      hash += uint64_t{static_cast<uint32_t>(key.at[i]) + view_.seeds[2 * i]} *
              (static_cast<uint32_t>(key.at[i] >> 32) + view_.seeds[2 * i + 1]);
    }
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    return hash ^ hash >> 32;
  }

  // The buckets are on their way from memory while the first keys are served.
  [[nodiscard]] HASHMESH_NODE Lanes<Probe> Begin(const Lanes<DigestWords>& keys) const {
    const uint32_t mask = (1U << BitWidth(Max(view_.buckets, kLeastBuckets) - 1)) - 1;
    return Map([&](uint32_t lane) {
      const uint64_t hash = HashOf(keys[lane]);
      Probe probe{.fingerprint = static_cast<uint32_t>(hash / kLeastBuckets) | 1U << 31, .entry = kNoEntry};
      if (view_.buckets == 0) return probe;
      // A bucket that is yet to be split off still shares its twin's chain.
      probe.bucket = Bucket((hash & mask) < view_.buckets ? hash & mask : hash & mask >> 1);
      PrefetchSlab(probe.bucket);
      return probe;
    });
  }

  HASHMESH_NODE static void PrefetchSlab(const Slab* slab) {
    Prefetch(slab->words);
    Prefetch(slab->words + 16);
  }

  // Returns the lanes whose keys are not there. They all go down their chains together, a slab at a time.
  HASHMESH_NODE uint32_t Search(const Lanes<DigestWords>& keys, uint32_t mask, Lanes<Probe>& probes) const {
    auto slabs = Map([&](uint32_t lane) {
      if (HasLane(mask, lane)) probes[lane].full = true;
      return probes[lane].bucket;
    });
    for (uint32_t walking = mask; walking != 0;) {
      Lanes<Slots> slots = Scan(slabs, walking, probes);
      SyncLanes();  // So that a lane reads no older slot than another has shown it.
      Confirm(keys, slabs, slots, probes);
      walking = Ballot([&](uint32_t lane) {
        Probe& probe = probes[lane];
        if (!HasLane(walking, lane) || probe.entry != kNoEntry) return false;
        uint64_t* const words = slabs[lane]->words;
        if (probe.full) {
          probe.full = slots[lane].free == 0;
          probe.word = &words[probe.full ? kSlabSlots : FirstLane(slots[lane].free)];
        }
        const uint64_t link = Atomic<uint64_t>(words[kSlabSlots]).load(kPeek);
        if (link >> 1 == 0) return false;
        PrefetchSlab(slabs[lane] = Follow(link));
        return true;
      });
      if (walking != 0) AcquirePeeked();
      SyncLanes();
    }
    return Ballot([&](uint32_t lane) { return HasLane(mask, lane) && probes[lane].entry == kNoEntry; });
  }

  // The warp reads the slabs of the lanes in `mask` in turn, a slot to a lane, with a few reads in flight.
  HASHMESH_NODE static Lanes<Slots> Scan(const Lanes<Slab*>& slabs, uint32_t mask,
                                         const Lanes<Probe>& probes) {
    constexpr uint32_t kSlotLanes = (1U << kSlabSlots) - 1;
    const auto fingerprints = Map([&](uint32_t lane) { return probes[lane].fingerprint; });
    Lanes<Slots> slots{};
    HASHMESH_NO_UNROLL
    for (uint32_t left = mask; left != 0;) {
      uint32_t owners[kReadsInFlight];
      Lanes<uint64_t> words[kReadsInFlight];
      HASHMESH_UNROLL
      for (uint32_t i = 0; i < kReadsInFlight; ++i) {
        owners[i] = FirstLane(left != 0 ? left : mask);  // A spare read repeats the first.
        left &= left - 1;
        Slab* const slab = Broadcast(slabs, owners[i]);
        words[i] = Map([&](uint32_t lane) { return Atomic<uint64_t>(slab->words[lane]).load(kPeek); });
      }
      HASHMESH_UNROLL
      for (uint32_t i = 0; i < kReadsInFlight; ++i) {
        const uint32_t fingerprint = Broadcast(fingerprints, owners[i]);
        const uint32_t matching = Ballot([&](uint32_t lane) { return words[i][lane] >> 32 == fingerprint; });
        const uint32_t free = Ballot([&](uint32_t lane) { return words[i][lane] == 0; });
        SetLane(slots, owners[i], {matching & kSlotLanes, free & kSlotLanes});
      }
    }
    return slots;
  }

  // Each lane compares its whole key with those of its matching slots, and takes the one that is equal.
  HASHMESH_NODE void Confirm(const Lanes<DigestWords>& keys, const Lanes<Slab*>& slabs, Lanes<Slots>& slots,
                             Lanes<Probe>& probes) const {
    const auto word_of = [&](uint32_t lane) { return &slabs[lane]->words[FirstLane(slots[lane].matching)]; };
    while (Ballot([&](uint32_t lane) { return slots[lane].matching != 0; }) != 0) {
      const auto entries = Map([&](uint32_t lane) {
        if (slots[lane].matching == 0) return kNoEntry;
        const auto entry = static_cast<uint32_t>(Atomic<uint64_t>(*word_of(lane)).load(kPeek));
        Expect(EntryAt(entry).key);
        Expect(&EntryAt(entry).value);
        return entry;
      });
      AcquirePeeked();
      Each([&](uint32_t lane) {
        uint32_t& matching = slots[lane].matching;
        if (matching == 0 || DigestWords::Load(EntryAt(entries[lane]).key) != keys[lane]) {
          matching &= matching - 1;
          return;
        }
        probes[lane].entry = entries[lane];
        probes[lane].word = word_of(lane);
        matching = 0;
      });
    }
  }

  // Returns the lanes that got their buckets. Acquires what `Unlock` released.
  HASHMESH_NODE static uint32_t Lock(uint32_t mask, const Lanes<Probe>& probes) {
    const uint32_t locked = Ballot([&](uint32_t lane) {
      return HasLane(mask, lane) &&
             (Atomic<uint64_t>(probes[lane].bucket->words[kSlabSlots]).fetch_or(1, kAcquire) & 1) == 0;
    });
    SyncLanes();
    if (locked == 0) Relax();
    return locked;
  }

  HASHMESH_NODE static void Unlock(uint32_t mask, const Lanes<Probe>& probes) {
    SyncLanes();
    Each([&](uint32_t lane) {
      if (HasLane(mask, lane))
        Atomic<uint64_t>(probes[lane].bucket->words[kSlabSlots]).fetch_and(~uint64_t{1}, kRelease);
    });
  }

  // The lanes hold their buckets, which therefore differ. Each slot or link releases its contents to
  // `Search`.
  HASHMESH_NODE void Add(const Lanes<DigestWords>& keys, uint32_t mask, Lanes<Probe>& probes) const {
    const uint32_t first = Take(view_.counts->entries, mask);
    Each([&](uint32_t lane) {
      if (!HasLane(mask, lane)) return;
      Probe& probe = probes[lane];
      const uint32_t taken = first + RankIn(mask, lane);
      probe.entry = taken < view_.free_entries ? FreeAt(view_.free_entries - 1 - taken)
                                               : view_.entries + (taken - view_.free_entries);
      keys[lane].Store(EntryAt(probe.entry).key);
      EntryAt(probe.entry).tag = 0;
      ClaimAt(probe.entry) = kFreshClaim;
      const uint64_t slot = uint64_t{probe.fingerprint} << 32 | probe.entry;
      if (!probe.full) return Atomic<uint64_t>(*probe.word).store(slot, kRelease);
      const uint64_t link =
          uint64_t{view_.overflow_slabs + Atomic<uint32_t>(view_.counts->slabs).fetch_add(1, kRelaxed) + 1}
          << 1;
      Slab& slab = *Follow(link);
      for (uint32_t word = 0; word <= kSlabSlots; ++word) slab.words[word] = word == 0 ? slot : 0;
      Atomic<uint64_t>(*probe.word).fetch_or(link, kRelease);
    });
  }

  const TableView& view_;
};

}  // namespace hashmesh::device
