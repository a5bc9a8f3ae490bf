// Ops on an index, for `count` keys, entries or buckets from `first`.
//
// kLookUp only reads. A change takes two waves, so that equal keys act as if in order wherever their tiles
// run: in kClaim each key bids for its entry, and in kCommit the one that won changes it. kScanEntries copies
// the live entries to `changes`. kSplitBuckets adds buckets. The receipt's value is the number of hits, or of
// entries changed or copied.
#pragma once

#include "device/lanes/copy.h"
#include "device/node/work.h"
#include "device/table/split.h"

namespace hashmesh::device {

// The job lies in the scratch words, after these many.
inline constexpr uint32_t kWordsBeforeJob = 1024;

HASHMESH_NODE const IndexJob& FetchJob(Work& work) {
  FetchBytes(work.words + kWordsBeforeJob, work.tile.index.job, sizeof(IndexJob));
  return *reinterpret_cast<const IndexJob*>(work.words + kWordsBeforeJob);
}

// Calls visit(first, lanes in use) for each row of the tile, and adds up what it returns.
template <class Visit>
HASHMESH_NODE Step ForEachRow(const Work& work, Visit visit) {
  uint32_t sum = 0;
  HASHMESH_NO_UNROLL
  for (uint32_t done = 0; done < work.tile.count; done += kWarpLanes) {
    sum += visit(work.tile.index.first + done, ~0U >> (kWarpLanes - Min(kWarpLanes, work.tile.count - done)));
  }
  return {.value = static_cast<uint16_t>(sum)};
}

HASHMESH_NODE Lanes<DigestWords> LoadKeys(const IndexJob& job, uint32_t first, uint32_t mask) {
  return Map([&](uint32_t lane) {
    return DigestWords::Load(job.keys + size_t{first + (HasLane(mask, lane) ? lane : 0)} * kDigestBytes);
  });
}

// The first of equal keys wins, except where the last one's value is the one that would remain.
HASHMESH_NODE uint32_t BidOf(const IndexJob& job, uint32_t key) {
  const uint32_t rank = job.first_rank + key;
  return job.op == IndexOp::kUpdate || job.op == IndexOp::kRestore ? rank + 1 : kFreshClaim - 2 - rank;
}

HASHMESH_NODE void Report(const IndexJob& job, uint32_t first, uint32_t mask, uint32_t found) {
  if (job.kept != nullptr) return Once([&] { job.kept[first / kWarpLanes] = mask & ~found; });
  Each([&](uint32_t lane) {
    if (HasLane(mask, lane)) job.found[first + lane] = HasLane(found, lane) ? 1 : 0;
  });
}

// Copies the lanes' entries to the job's changes, if it has any. Returns the first one's place among them.
HASHMESH_NODE uint32_t RecordChanges(const IndexJob& job, const Lanes<uint32_t>& entries, uint32_t mask) {
  const uint32_t first = Table::Take(job.table.counts->changes, mask);
  Each([&](uint32_t lane) {
    if (job.changes != nullptr && HasLane(mask, lane))
      job.changes[first + RankIn(mask, lane)] = Table(job.table).EntryAt(entries[lane]);
  });
  return first;
}

HASHMESH_NODE Step LookUp(Work& work) {
  const IndexJob& job = FetchJob(work);
  const Table table(job.table);
  return ForEachRow(work, [&](uint32_t first, uint32_t mask) {
    const Lanes<uint32_t> entries = table.Find(LoadKeys(job, first, mask), mask);
    const uint32_t found = Ballot([&](uint32_t lane) { return entries[lane] != kNoEntry; });
    Report(job, first, mask, found);
    Each([&](uint32_t lane) {
      if (job.found_values == nullptr || !HasLane(mask, lane)) return;
      job.found_values[first + lane] = HasLane(found, lane) ? table.EntryAt(entries[lane]).value : 0;
    });
    return CountOnes(found);
  });
}

HASHMESH_NODE Step Claim(Work& work) {
  const IndexJob& job = FetchJob(work);
  const Table table(job.table);
  const bool only_new = job.op == IndexOp::kInsert || job.op == IndexOp::kDedupAdd;
  return ForEachRow(work, [&](uint32_t first, uint32_t mask) {
    const Lanes<DigestWords> keys = LoadKeys(job, first, mask);
    const Lanes<uint32_t> entries = AddsKeys(job.op) ? table.FindOrAdd(keys, mask) : table.Find(keys, mask);
    Each([&](uint32_t lane) {
      if (HasLane(mask, lane)) job.entries[first + lane] = entries[lane];
      if (entries[lane] != kNoEntry) Expect(&table.ClaimAt(entries[lane]));
    });
    Each([&](uint32_t lane) {
      if (entries[lane] == kNoEntry) return;
      uint32_t& claim = table.ClaimAt(entries[lane]);
      const uint32_t seen = Atomic<uint32_t>(claim).load(kRelaxed);
      const uint32_t bid = (seen & kFreshClaim) | BidOf(job, first + lane);
      if (bid > seen && (bid >= kFreshClaim || !only_new)) AtomicRaise(claim, bid);
    });
    return 0U;
  });
}

// For one lane to call. Gives its entry to the key if that won it, and returns whether the key counts as
// having been there.
HASHMESH_NODE bool Settle(const IndexJob& job, uint32_t key, IndexEntry& entry, bool won) {
  const bool dedup = job.op == IndexOp::kDedupAdd;
  const uint64_t value = job.first_position + (job.values != nullptr ? job.values[key] : dedup ? key : 0);
  const uint64_t tag = job.tags != nullptr ? job.tags[key] : job.replay != 0 ? job.replay + value : 0;
  const Atomic<uint64_t> entry_tag(entry.tag);  // Losers read it meanwhile, and find no match either way.
  if (won) entry.value = value;
  if (won && job.op != IndexOp::kUpdate) entry_tag.store(tag, kRelaxed);
  if (dedup) return !won && (job.replay == 0 || entry_tag.load(kRelaxed) != tag);
  return job.op != IndexOp::kInsert || !won;
}

HASHMESH_NODE Step Commit(Work& work) {
  const IndexJob& job = FetchJob(work);
  const Table table(job.table);
  const bool removes = RemovesKeys(job.op);
  return ForEachRow(work, [&](uint32_t first, uint32_t mask) {
    const auto entries =
        Map([&](uint32_t lane) { return HasLane(mask, lane) ? job.entries[first + lane] : kNoEntry; });
    const uint32_t won = Ballot([&](uint32_t lane) {
      if (entries[lane] == kNoEntry) return false;
      const Atomic<uint32_t> claim(table.ClaimAt(entries[lane]));
      if ((claim.load(kRelaxed) & ~kFreshClaim) != BidOf(job, first + lane)) return false;
      claim.store(removes ? kFreeClaim : 0, kRelaxed);
      return true;
    });
    const uint32_t found = removes ? won : Ballot([&](uint32_t lane) {
      return entries[lane] != kNoEntry &&
             Settle(job, first + lane, table.EntryAt(entries[lane]), HasLane(won, lane));
    });
    Report(job, first, mask, found);
    const uint32_t change = RecordChanges(job, entries, won);
    if (removes && won != 0) {
      table.Unlink(LoadKeys(job, first, mask), won);
      Each([&](uint32_t lane) {
        if (HasLane(won, lane))
          table.FreeAt(job.table.free_entries + change + RankIn(won, lane)) = entries[lane];
      });
    }
    return CountOnes(won);
  });
}

HASHMESH_NODE Step ScanEntries(Work& work) {
  const IndexJob& job = FetchJob(work);
  return ForEachRow(work, [&](uint32_t first, uint32_t mask) {
    const uint32_t live = Ballot([&](uint32_t lane) {
      return HasLane(mask, lane) && Table(job.table).ClaimAt(first + lane) != kFreeClaim;
    });
    RecordChanges(job, Map([&](uint32_t lane) { return first + lane; }), live);
    return CountOnes(live);
  });
}

HASHMESH_NODE Step SplitBuckets(Work& work) {
  const Table table(FetchJob(work).table);
  HASHMESH_NO_UNROLL
  for (uint32_t i = 0; i < work.tile.count; ++i) Splitter(table, work.words).Split(work.tile.index.first + i);
  return {};
}

}  // namespace hashmesh::device
