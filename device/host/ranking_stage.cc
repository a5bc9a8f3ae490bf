#include "device/host/ranking_stage.h"

namespace hashmesh::device {

Script RankingStage::SortRuns(const std::vector<SortRun>& runs) {
  const auto* table = PinnedCopy<SortRun>(runs);
  const size_t tile_runs = TileSize(runs.size(), {.tiles = 256, .least_items = 1, .most_items = 8});
  for (size_t i = 0; i < runs.size(); i += tile_runs) {
    Tile tile{.count = static_cast<uint16_t>(std::min(tile_runs, runs.size() - i)), .op = Op::kSortRuns};
    tile.sort = {stash_.Digest(0), table + i, k_, order_};
    co_yield Run(tile);
  }
}

Script RankingStage::PassRanked(const Round& round, const Key* ranked) {
  const auto kept_of = [&](size_t group) { return std::min<uint64_t>(round.group_sizes[group], k_); };
  for (const Input& input : round.inputs) {
    const uint64_t before = announced_results();
    co_yield AnnounceGroups(input, kept_of);
    const uint64_t count = announced_results() - before;
    co_yield PassByKeys(stash_, ranked, count);
    co_yield Close();
    ranked += count;
  }
}

}  // namespace hashmesh::device
