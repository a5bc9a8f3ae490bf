#include "device/host/dedup_stage.h"

#include "device/lanes/portable.h"

namespace hashmesh::device {

Script DedupStage::RunRound(const Round& round) {
  std::vector<Keys> turn;
  std::vector<uint32_t*> masks;
  for (const Input& input : round.inputs) {
    const Batch& batch = *input.batch;
    masks.push_back(Pinned<uint32_t>(DivideUp<uint64_t>(batch.count, 32)));
    turn.push_back({{.keys = batch.data.data.get(),
                     .values = batch.positions.As<uint64_t>(),
                     .first_position = first_position_ + (batch.positions.data != nullptr ? 0 : input.first),
                     .replay = replay_,
                     .op = op_,
                     .kept = masks.back()},
                    static_cast<uint32_t>(batch.count)});
  }
  co_yield TakeTurn(turn);
  co_yield PassKept(round, masks);
}

}  // namespace hashmesh::device
