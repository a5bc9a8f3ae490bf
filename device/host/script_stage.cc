#include "device/host/script_stage.h"

#include <algorithm>

namespace hashmesh::device {
namespace {

constexpr uint32_t kFillTileBytes = 128 * 1024;

}  // namespace

bool ScriptStage::Plan(Task& task, uint32_t most_results) {
  task_ = &task;
  most_results_ = most_results;
  for (task_ready_ = false; !task_ready_ && failure_.ok();) {
    if (AtBarrier() || std::exchange(retrying_, false)) return false;
    if (script_.Resume()) continue;
    OnDrained();
    std::optional<Script> next = NextScript();
    if (next) {
      script_ = *std::move(next);
    } else if (failure_.ok()) {
      return false;
    }
  }
  if (!failure_.ok()) task = {.failure = failure_};
  return true;
}

void ScriptStage::OnDrained() {
  script_ = {};
  held_.clear();
}

Turn ScriptStage::Run(const Tile& tile) {
  task_->tile = tile;
  task_->device = device_;
  task_->load = tile.results != 0 ? Load::kLink : Load::kCompute;
  task_ready_ = true;
  return {};
}

Turn ScriptStage::Barrier() {
  RaiseBarrier();
  return {};
}

Turn ScriptStage::Retry() {
  retrying_ = true;
  return {};
}

Turn ScriptStage::Place() {
  task_ready_ = true;
  return {};
}

Turn ScriptStage::Announce(std::shared_ptr<const Marks> marks) {
  task_ready_ = marks != nullptr;
  task_->results.marks = std::move(marks);
  return {};
}

Turn ScriptStage::Close() {
  task_->closes_input = true;
  return Place();
}

Buffer ScriptStage::Allocate(Arena& arena, size_t size) {
  Buffer buffer = arena.Allocate(size);
  if (buffer.data == nullptr) {
    Require(arena.Full());
    buffer = AllocateHeap(size);  // For the script to write to until its turn.
  }
  return held_.emplace_back(std::move(buffer));
}

Script ScriptStage::Copy(void* to, const void* from, uint64_t bytes) {
  return Fill(Op::kCopy, to, from, bytes);
}
Script ScriptStage::Zero(void* to, uint64_t bytes) { return Fill(Op::kZero, to, to, bytes); }

Script ScriptStage::Fill(Op op, void* to, const void* from, uint64_t bytes) {
  const uint32_t tile_bytes = TileSize(kFillTileBytes);
  for (uint64_t offset = 0; offset < bytes; offset += tile_bytes) {
    Tile tile{.op = op, .output = static_cast<uint8_t*>(to) + offset};
    tile.copy = {.from = static_cast<const uint8_t*>(from) + offset,
                 .bytes = static_cast<uint32_t>(std::min<uint64_t>(tile_bytes, bytes - offset))};
    co_yield Run(tile);
  }
}

}  // namespace hashmesh::device
