#include "device/host/smallest_stage.h"

#include <algorithm>

#include "device/lanes/lanes.h"

namespace hashmesh::device {
namespace {

constexpr uint32_t kTileRecords = 2048;

}  // namespace

Script SmallestStage::RunRound(const Round& round) {
  const auto best = static_cast<uint32_t>(stash_.size());
  co_yield TakeIn(stash_, /*keeps_positions=*/true);
  Key* const chosen = OnDevice<Key>(std::min(stash_.size(), (round.group_sizes.size() + 1) * k_));
  Candidates candidates = ListCandidates(round, best, chosen);
  Consume(stash_.size() - candidates.kept);
  co_yield SortRuns(candidates.runs);
  while (!candidates.groups.empty()) co_yield Narrow(candidates.groups);
  co_yield Barrier();
  co_yield PassRanked(round, chosen);
  const auto open = static_cast<uint32_t>(std::min<uint64_t>(round.open_size, k_));
  co_yield KeepBest(chosen + candidates.kept - open, open);
}

// The open group comes last. The first has already lost the records that were not among its `best`.
SmallestStage::Candidates SmallestStage::ListCandidates(const Round& round, uint32_t best,
                                                        Key* chosen) const {
  const uint64_t lost = round.first_record - round.first_group_start - best;
  Candidates candidates;
  uint32_t first = 0;
  for (size_t group = 0; group <= round.group_sizes.size(); ++group) {
    const uint64_t size = group < round.group_sizes.size() ? round.group_sizes[group] : round.open_size;
    const auto count = static_cast<uint32_t>(size - (group == 0 ? lost : 0));
    if (count > kRunRecords) {
      const uint32_t bound = group == 0 && best == k_ ? best - 1 : kNoRecord;
      candidates.groups.push_back(
          {.chosen = chosen + candidates.kept, .first = first, .count = count, .bound = bound});
    } else if (count != 0) {
      AddGroup(candidates.runs, chosen + candidates.kept, first, count);
    }
    first += count;
    candidates.kept += std::min(count, k_);
  }
  return candidates;
}

// Runs one wave. The groups that need another stay, with the keys that it chose as their candidates.
Script SmallestStage::Narrow(std::vector<Selection>& groups) {
  const uint32_t most = std::max(TileSize(kTileRecords), 8 * k_);
  std::vector<Selection> selections;
  std::vector<Selection> unfinished;
  for (const Selection& group : groups) {
    if (group.count <= most) {
      selections.push_back(group);
      continue;
    }
    Key* keys = OnDevice<Key>(size_t{DivideUp(group.count, most)} * k_);
    uint32_t chosen = 0;
    for (uint32_t done = 0; done < group.count; done += most) {
      const uint32_t count = std::min(most, group.count - done);
      selections.push_back({group.keys != nullptr ? group.keys + done : nullptr, keys + chosen,
                            group.first + done, count, group.bound});
      chosen += std::min(count, k_);
    }
    unfinished.push_back({.keys = keys, .chosen = group.chosen, .count = chosen, .bound = kNoRecord});
  }
  groups = std::move(unfinished);
  co_yield RunSelections(selections);
  co_yield Barrier();
}

Script SmallestStage::RunSelections(const std::vector<Selection>& selections) {
  const auto* table = PinnedCopy<Selection>(selections);
  for (size_t next = 0; next < selections.size();) {
    Tile tile{.op = Op::kSmallest};
    tile.smallest = {.digests = stash_.Digest(0), .selections = table + next, .k = k_, .order = order_};
    uint32_t largest = 0;
    for (uint32_t records = 0;
         next < selections.size() && tile.count < kTableEntries && records < TileSize(kTileRecords) / 8;
         ++next) {
      ++tile.count;
      records += selections[next].count;
      largest = std::max(largest, selections[next].count);
    }
    tile.smallest.queue = OnDevice<Key>(size_t{DivideUp(std::min(largest, k_), kWarpLanes)} * kWarpLanes);
    co_yield Run(tile);
  }
}

Script SmallestStage::KeepBest(const Key* keys, uint32_t count) {
  static_assert(kMaxSmallest <= kMostPicks);
  Stash best;
  co_yield Extend(best, count, /*keeps_positions=*/true);
  if (count != 0) {
    Tile tile{.count = static_cast<uint16_t>(count), .op = Op::kPickByKeys, .output = best.Digest(0)};
    tile.pick.digests = stash_.Digest(0);
    tile.pick.keys = keys;
    tile.pick.positions = stash_.Position(0);
    tile.pick.picked_positions = best.Position(0);
    co_yield Run(tile);
  }
  co_yield Barrier();
  stash_ = std::move(best);
}

}  // namespace hashmesh::device
