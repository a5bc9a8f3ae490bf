#include "device/host/below_stage.h"

#include "device/lanes/portable.h"

namespace hashmesh::device {

Script BelowStage::RunRound(const Round& round) {
  if (target_.data == nullptr) {
    target_ = Allocate(*resources_.on_device, kDigestBytes);
    co_yield Upload<uint8_t>(target_.data.get(), spec_.target);
    co_yield Barrier();
  }
  const uint32_t tile_records =
      TileSize(round.records, {.tiles = 128, .least_items = 256, .most_items = 2048});
  std::vector<uint32_t*> masks;
  for (const Input& input : round.inputs) {
    const Batch& batch = *input.batch;
    uint32_t* mask = masks.emplace_back(Pinned<uint32_t>(DivideUp<uint64_t>(batch.count, 32)));
    for (uint64_t first = 0; first < batch.count; first += tile_records) {
      Tile tile{.count = static_cast<uint16_t>(std::min<uint64_t>(tile_records, batch.count - first)),
                .op = Op::kBelow,
                .output = reinterpret_cast<uint8_t*>(mask + first / 32)};
      tile.below = {batch.data.data.get() + first * kDigestBytes, target_.data.get(), spec_.order};
      co_yield Run(tile);
    }
  }
  co_yield Barrier();

  co_yield PassKept(round, masks);
}

}  // namespace hashmesh::device
