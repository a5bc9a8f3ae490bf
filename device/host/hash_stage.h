// Cuts batches into hash tiles, and places each by its cost.
//
// A GPU lane hashes one message some 30 times slower than a CPU core, so the GPU gets the messages that are
// short beside their batch, where there are enough to hide that. The CPU gets the rest: across SIMD lanes if
// there are enough of those, else one to a core. A long BLAKE3 message is cut along its own tree, for any
// node to take.
#pragma once

#include "device/hash/serial_hasher.h"
#include "device/host/stage.h"

namespace hashmesh::device {

class HashStage : public Stage {
 public:
  HashStage(const Wiring& wiring, const HashSpec& spec);

 private:
  // What a tile of this batch may hold on one device. Costs are in blocks of 64 bytes.
  struct Budget {
    uint64_t least_size;
    uint64_t size_limit;  // The least that is too large.
    uint64_t tile_cost;
    uint32_t row;
    uint32_t messages;
  };

  // Whole messages that make one tile.
  struct Run {
    Device device = Device::kCpu;
    uint32_t count = 0;
    uint64_t bytes = 0;
    bool serial = false;
  };

  struct Likeness {
    uint64_t count;
    size_t bytes;
    Place place;
    bool listed;

    bool operator==(const Likeness&) const = default;
  };

  struct Row {
    uint32_t count = 0;
    uint32_t longest = 0;
    uint64_t bytes = 0;
  };

  // A message that takes several tiles.
  struct LongMessage {
    SerialHasher hasher;
    uint64_t planned_bytes = 0;
    bool started = false;
    uint64_t last_piece = 0;  // The rank of the last task that used `hasher`.
  };

  bool Plan(Task& task, uint32_t most_results) override;
  void BeginBatch();
  void PlanMessages(Task& task, uint32_t most_results);
  [[nodiscard]] Run FindRun(uint32_t most_messages) const;
  [[nodiscard]] Run FindRunOn(Device device, uint32_t most_messages) const;
  Row FitRow(const Budget& budget, uint64_t first, uint32_t wanted, uint64_t& extra_chunks) const;
  [[nodiscard]] uint64_t SizeLimit(uint64_t cost) const;
  void PlanPiece(Task& task);
  void PlanSubtree(Task& task, uint64_t size);
  void PlanSerialPiece(Task& task, Op op, const uint8_t* input, uint64_t size);
  void Skip(uint64_t size);

  [[nodiscard]] uint64_t SizeOf(uint64_t message) const;
  [[nodiscard]] uint64_t CostOf(uint64_t bytes, uint64_t messages) const {
    return bytes / 64 + messages * spec_.rounds;
  }

  const HashSpec spec_;

  // The batch in hand, and how far it is cut.
  const Batch* batch_ = nullptr;
  std::optional<Likeness> likeness_;
  uint64_t message_ = 0;
  uint64_t offset_ = 0;
  uint64_t one_size_ = 0;
  bool gpu_reaches_ = false;
  std::array<Budget, 2> budgets_{};
  std::optional<Run> usual_run_;  // If the messages are of one size, every tile is alike.

  std::shared_ptr<LongMessage> long_message_;
  std::optional<uint64_t> piece_left_;  // Of the long message, in this batch.
  Buffer subtree_values_;               // Chaining values that are planned, and not yet joined.
  uint32_t subtrees_ = 0;
};

}  // namespace hashmesh::device
