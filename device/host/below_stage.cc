#include "device/host/below_stage.h"

#include <bit>

#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

constexpr uint32_t kTileRecords = 2048;

uint64_t CountSet(const uint32_t* mask, uint64_t first, uint64_t end) {
  uint64_t count = 0;
  for (uint64_t bits = 0; first < end; first += bits) {
    bits = std::min(end - first, 32 - first % 32);
    count += std::popcount(mask[first / 32] >> first % 32 << (32 - bits));
  }
  return count;
}

}  // namespace

Script BelowStage::RunRound(const Round& round) {
  const uint8_t* target = PinnedCopy<uint8_t>(spec_.target);
  std::vector<uint32_t*> masks;
  for (const Input& input : round.inputs) {
    const Batch& batch = *input.batch;
    uint32_t* mask = masks.emplace_back(Pinned<uint32_t>(DivideUp<uint64_t>(batch.count, 32)));
    for (uint64_t first = 0; first < batch.count; first += TileSize(kTileRecords)) {
      Tile tile{
          .count = static_cast<uint16_t>(std::min<uint64_t>(TileSize(kTileRecords), batch.count - first)),
          .op = Op::kBelow,
          .output = reinterpret_cast<uint8_t*>(mask + first / 32)};
      tile.below = {batch.data.data.get() + first * kDigestBytes, target, spec_.order};
      co_yield Run(tile);
    }
  }
  co_yield Barrier();

  uint64_t group_end = round.first_group_start;
  for (size_t i = 0; i < round.inputs.size(); ++i) {
    const Input& input = round.inputs[i];
    uint64_t counted = 0;
    const auto kept_in = [&](size_t group) {
      group_end += round.group_sizes[group];
      const uint64_t first = std::exchange(counted, group_end - input.first);
      return std::exchange(kept_in_open_group_, 0) + CountSet(masks[i], first, counted);
    };
    co_yield AnnounceGroups(input, kept_in);
    kept_in_open_group_ += CountSet(masks[i], counted, input.batch->count);
    co_yield PassByMask(input, masks[i]);
    co_yield Close();
  }
}

}  // namespace hashmesh::device
