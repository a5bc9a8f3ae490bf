// The host's side of one device's mesh: it owns the memory that node/layout.h describes, posts notes, and
// reads receipts and counters. Any thread may call it. A slot belongs to one Port at a time.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "device/backend.h"
#include "device/host/poller.h"
#include "device/host/slot_pool.h"
#include "device/host/supervisor.h"
#include "device/stats.h"

namespace hashmesh::device {

// What limits a tile's speed. Each has a pool of slots. The link's is no larger than the number of nodes,
// which caps the bytes in flight, so that a small call finds a free node and a short queue on the link.
enum class Load : uint8_t { kLink, kCompute };

class Mesh {
 public:
  struct Callbacks {
    std::function<void(uint16_t port)> on_progress;
    std::function<void(const absl::Status&)> on_fault;
  };

  static absl::StatusOr<std::unique_ptr<Mesh>> Create(std::unique_ptr<Backend> backend, uint32_t ports,
                                                      Callbacks callbacks);

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] Supervisor& supervisor() { return *supervisor_; }
  [[nodiscard]] SlotPool& pool(Load load) { return pools_[static_cast<int>(load)]; }

  // The notes must be of one port.
  void Post(std::span<const Tile> notes);

  // Acquires the results that `Node::End` released.
  [[nodiscard]] Receipt ReceiptOf(uint16_t slot) const {
    return std::atomic_ref(view_.receipts[slot]).load(std::memory_order_acquire);
  }

  void PrefetchReceipt(uint16_t slot) const { __builtin_prefetch(&view_.receipts[slot]); }

  // Asks for `on_progress(tile.port)` when the tile ends. Returns false if it already has.
  bool Watch(const Tile& tile);

  // The sum of the counters' shards.
  [[nodiscard]] absl::StatusOr<CounterShard> ReadCounters() const;

 private:
  struct alignas(64) Ring {
    BriefMutex mutex;
    uint64_t posted = 0;
  };

  Mesh(std::unique_ptr<Backend> backend, uint32_t ports, uint32_t link_slots, uint32_t compute_slots);
  absl::Status AllocateView(uint32_t ports);
  void Connect(Callbacks callbacks);
  absl::StatusOr<Supervisor::Activity> ReadActivity();

  const std::unique_ptr<Backend> backend_;
  std::vector<Backend::Memory> memory_;
  MeshView view_{};
  std::vector<Ring> rings_;
  std::array<SlotPool, 2> pools_;
  // For each slot: the port that watches it, plus 1, or 0.
  std::vector<std::atomic<uint16_t>> watchers_;
  std::function<void(uint32_t)> tile_ended_;
  std::optional<Poller> poller_;
  std::optional<Supervisor> supervisor_;
};

}  // namespace hashmesh::device
