// The host's half of a stage whose work takes several steps, and is written as a Script.
#pragma once

#include <algorithm>
#include <bit>

#include "device/host/script.h"
#include "device/host/stage.h"

namespace hashmesh::device {

class ScriptStage : public Stage {
 protected:
  ScriptStage(const Wiring& wiring, StageKind kind) : Stage(wiring, kind), device_(resources_.MainDevice()) {}

  // Called when the last script has ended. Gives none if there is no input for one.
  virtual std::optional<Script> NextScript() = 0;

  // What a script yields.
  Turn Run(const Tile& tile);
  Turn Barrier();
  Turn Retry();  // Goes on at the stream's next advance. A task must be open.
  Turn Place();  // A mere place in the order, which ends when the next pipe has room.
  Turn Announce(std::shared_ptr<const Marks> marks);
  Turn Close();

  // Unless `status` is OK, the stream fails at the script's next turn.
  void Require(const absl::Status& status) { failure_.Update(status); }

  // These start tiles, and need a barrier before what they write is used. `Zero` takes multiples of 16.
  Script Copy(void* to, const void* from, uint64_t bytes);
  Script Zero(void* to, uint64_t bytes);

  // Memory that lasts for the script. If there is none, the stream fails at the script's next turn.
  Buffer Allocate(Arena& arena, size_t size);
  void Hold(Buffer buffer) { held_.push_back(std::move(buffer)); }
  void FreeLast() { held_.pop_back(); }
  void OnDrained() override;

  // Scales a tile's share of work from the GPU's to the device's. CPU nodes are fewer, and dearer to wake.
  [[nodiscard]] uint32_t TileSize(uint32_t on_gpu) const {
    return device_ == Device::kCuda ? on_gpu : 4 * on_gpu;
  }

  struct Tiling {
    uint32_t tiles;
    uint32_t least_items;  // In a tile.
    uint32_t most_items;
  };
  // The power of two that cuts `items` into about so many tiles, within bounds, and scaled likewise. Small
  // tiles end sooner, but a ring carries only some two million a second while the link is full.
  [[nodiscard]] uint32_t TileSize(uint64_t items, Tiling aim) const {
    return TileSize(std::clamp<uint64_t>(std::bit_floor(items / aim.tiles), aim.least_items, aim.most_items));
  }

  // The task that the script's next turn fills in, and the most results that it may have.
  [[nodiscard]] Task& task() const { return *task_; }
  [[nodiscard]] uint32_t most_results() const { return most_results_; }

  Device device_;  // Where its tiles run.

 private:
  bool Plan(Task& task, uint32_t most_results) final;
  Script Fill(Op op, void* to, const void* from, uint64_t bytes);

  Script script_;
  std::vector<Buffer> held_;

  // Where the script leaves what it yields.
  Task* task_ = nullptr;
  bool task_ready_ = false;
  bool retrying_ = false;
  uint32_t most_results_ = 0;
  absl::Status failure_;
};

}  // namespace hashmesh::device
