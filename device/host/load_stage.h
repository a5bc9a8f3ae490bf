// Copies messages that are digests into device memory. Later stages then read them as often as they like, on
// 16-byte boundaries, and out of the client's reach.
#pragma once

#include "device/host/stage.h"

namespace hashmesh::device {

class LoadStage : public Stage {
 public:
  LoadStage(const Wiring& wiring, const LoadSpec& /*spec*/) : Stage(wiring, StageKind::kLoad) {}

 private:
  // A copy only waits for the link, so few fill it. More would make every later stage queue there.
  static constexpr size_t kMostTiles = 128;

  bool Plan(Task& task, uint32_t most_results) override {
    if (open_tasks() == kMostTiles) return false;
    if (batch_ == nullptr) {
      batch_ = TakeInput();
      if (batch_ == nullptr) return false;
      task.results.marks = batch_->marks;
      done_ = 0;
    }
    task.expected_results = batch_->count - done_;
    if (task.expected_results != 0) {
      task.device = batch_->data.place == Place::kHeap ? Device::kCpu : resources_.MainDevice();
      // The heap is used when pinned memory is full, and then the cell has to be the pipe's reserve.
      if (task.device != resources_.MainDevice()) most_results = std::min(most_results, kReserveResults);
      task.tile.op = Op::kCopy;
      // A small batch stays whole, and so takes one round.
      const uint64_t records = std::clamp<uint64_t>(batch_->count / 64, 1024, 8192);
      task.tile.results = std::min<uint64_t>({task.expected_results, most_results, records});
      task.tile.copy = {.from = batch_->data.data.get() + done_ * kDigestBytes,
                        .bytes = task.tile.results * kDigestBytes};
      done_ += task.tile.results;
    }
    task.closes_input = done_ == batch_->count;
    if (task.closes_input) batch_ = nullptr;
    return true;
  }

  const Batch* batch_ = nullptr;
  uint64_t done_ = 0;
};

}  // namespace hashmesh::device
