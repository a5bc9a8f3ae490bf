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

  // The open group comes last. The first has already lost the records that were not among its best.
  const uint64_t lost = round.first_record - round.first_group_start - best;
  std::vector<uint32_t> kept;
  std::vector<Selection> groups;
  Key* const chosen = OnDevice<Key>(std::min(stash_.size(), (round.group_sizes.size() + 1) * spec_.k));
  Key* next_chosen = chosen;
  uint32_t first = 0;
  for (size_t group = 0; group <= round.group_sizes.size(); ++group) {
    const uint64_t size = group < round.group_sizes.size() ? round.group_sizes[group] : round.open_size;
    const auto count = static_cast<uint32_t>(size - (group == 0 ? lost : 0));
    const uint32_t bound = group == 0 && best == spec_.k ? best - 1 : kNoRecord;
    if (count != 0) groups.push_back({.chosen = next_chosen, .first = first, .count = count, .bound = bound});
    first += count;
    next_chosen += kept.emplace_back(std::min(count, spec_.k));
  }
  Consume(first - (next_chosen - chosen));
  while (!groups.empty()) co_yield Narrow(groups);

  next_chosen = chosen;
  for (const Input& input : round.inputs) {
    uint64_t count = 0;
    const auto kept_of = [&](size_t group) {
      count += kept[group];
      return kept[group];
    };
    co_yield AnnounceGroups(input, kept_of);
    co_yield PassByKeys(stash_, next_chosen, count);
    co_yield Close();
    next_chosen += count;
  }
  co_yield KeepBest(next_chosen, kept.back());
}

// Runs one wave. The groups that need another stay, with the keys that it chose as their candidates.
Script SmallestStage::Narrow(std::vector<Selection>& groups) {
  const uint32_t most = std::max(TileSize(kTileRecords), 8 * spec_.k);
  std::vector<Selection> selections;
  std::vector<Selection> unfinished;
  for (const Selection& group : groups) {
    if (group.count <= most) {
      selections.push_back(group);
      continue;
    }
    Key* keys = OnDevice<Key>(size_t{DivideUp(group.count, most)} * spec_.k);
    uint32_t chosen = 0;
    for (uint32_t done = 0; done < group.count; done += most) {
      const uint32_t count = std::min(most, group.count - done);
      selections.push_back({group.keys != nullptr ? group.keys + done : nullptr, keys + chosen,
                            group.first + done, count, group.bound});
      chosen += std::min(count, spec_.k);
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
    tile.smallest = {
        .digests = stash_.Digest(0), .selections = table + next, .k = spec_.k, .order = spec_.order};
    uint32_t largest = 0;
    for (uint32_t records = 0;
         next < selections.size() && tile.count < kTableEntries && records < TileSize(kTileRecords) / 8;
         ++next) {
      ++tile.count;
      records += selections[next].count;
      largest = std::max(largest, selections[next].count);
    }
    tile.smallest.queue =
        OnDevice<Key>(size_t{DivideUp(std::min(largest, spec_.k), kWarpLanes)} * kWarpLanes);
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
