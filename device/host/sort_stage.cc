#include "device/host/sort_stage.h"

#include <algorithm>
#include <bit>

#include "common/status.h"

namespace hashmesh::device {
namespace {

constexpr uint32_t kTileKeys = 2048;

// Which of the two arrays holds a group's keys while its runs are of `width`.
size_t ArrayOf(uint32_t size, uint32_t width) { return std::bit_width((size - 1) / width) % 2; }

}  // namespace

absl::Status SortStage::CheckGroup(uint64_t size, bool /*closed*/) {
  if (size <= kMaxHeldRecords) return absl::OkStatus();
  return Exhausted("has more than the ", kMaxHeldRecords, " records that can be sorted");
}

Script SortStage::RunRound(const Round& round) {
  co_yield TakeIn(stash_, /*keeps_positions=*/true);
  const uint64_t closed = stash_.size() - round.open_size;
  Key* sorted = OnDevice<Key>(2 * closed);
  const std::array keys = {sorted, sorted + closed};
  std::vector<LargeGroup> large;
  const std::vector<SortRun> runs = ListRuns(round, keys, large);
  co_yield SortRuns(runs);
  co_yield Barrier();
  co_yield MergeRuns(keys, large);
  co_yield PassRanked(round, sorted);
  co_yield Barrier();
  stash_.Drop(closed);
}

std::vector<SortRun> SortStage::ListRuns(const Round& round, std::array<Key*, 2> keys,
                                         std::vector<LargeGroup>& large) {
  std::vector<SortRun> runs;
  uint32_t first = 0;
  for (const uint32_t size : round.group_sizes) {
    if (size > kRunRecords) {
      large.push_back({first, size});
      for (uint32_t at = first; at < first + size; at += kRunRecords) {
        runs.push_back({keys[ArrayOf(size, kRunRecords)] + at, at, std::min(kRunRecords, first + size - at)});
      }
    } else if (size != 0) {
      AddGroup(runs, keys[0] + first, first, size);
    }
    first += size;
  }
  return runs;
}

Script SortStage::MergeRuns(std::array<Key*, 2> keys, std::vector<LargeGroup>& large) {
  for (uint32_t width = kRunRecords; !large.empty(); width *= 2) {
    for (const LargeGroup& group : large) {
      const size_t from = ArrayOf(group.size, width);
      for (uint32_t first = 0; first < group.size; first += TileSize(kTileKeys)) {
        Tile tile{.count = static_cast<uint16_t>(std::min(TileSize(kTileKeys), group.size - first)),
                  .op = Op::kMergeRuns,
                  .output = reinterpret_cast<uint8_t*>(keys[1 - from] + group.first)};
        tile.merge = {stash_.Digest(0), keys[from] + group.first, group.size, width, first};
        co_yield Run(tile);
      }
    }
    co_yield Barrier();
    std::erase_if(large, [&](const LargeGroup& group) { return group.size <= 2 * width; });
  }
}

}  // namespace hashmesh::device
