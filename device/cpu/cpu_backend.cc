// The CPU back end: each node is a thread, and whichever is free runs the dispatcher.
#include <sys/mman.h>

#include <thread>
#include <vector>

#include "device/backend.h"
#include "device/cpu/bell.h"
#include "device/cpu/kernels.h"
#include "device/host/host_memory.h"
#include "device/node/dispatcher.h"
#include "device/node/worker.h"

namespace hashmesh::device {
namespace {

// One node's way to the rest of the back end.
struct CpuNode {
  static constexpr bool kSleeps = true;

  const CpuKernels& kernels;
  uint32_t queued = 0;
  std::vector<uint32_t> ended;

  [[nodiscard]] Step Run(Work& work) const { return kernels.run(work); }
  void TasksQueued(uint32_t count) { queued += count; }
  void TileEnded(uint32_t slot) { ended.push_back(slot); }
};

class CpuBackend : public Backend {
 public:
  CpuBackend(uint32_t nodes, CpuKernels kernels)
      : kernels_(kernels),
        info_{.name = kernels.name,
              .nodes = nodes,
              .rings = 1,
              .lanes = kernels.vector_bytes / 4,
              .memory_bytes = HostMemoryBytes()} {}

  [[nodiscard]] const BackendInfo& info() const override { return info_; }

  // Pages take memory only once they are touched.
  absl::StatusOr<Memory> AllocateHost(size_t size) override {
    void* pages =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map the mesh's memory");
    return Memory(static_cast<uint8_t*>(pages), [size](uint8_t* mapped) { munmap(mapped, size); });
  }
  // Indexes and sorts read at random, and would miss the TLB each time.
  absl::StatusOr<Memory> AllocateDevice(size_t size) override {
    absl::StatusOr<Memory> memory = AllocateHost(size);
    if (memory.ok()) madvise(memory->get(), size, MADV_HUGEPAGE);
    return memory;
  }

  absl::Status Pin(void* /*pages*/, size_t /*size*/) override { return absl::OkStatus(); }
  void Unpin(void* /*pages*/) override {}

  absl::Status Read(uint64_t* from, std::span<uint64_t> to) override {
    for (uint64_t& word : to) word = std::atomic_ref(*from++).load(std::memory_order_relaxed);
    return absl::OkStatus();
  }

  absl::Status Start(const MeshView& view, const std::function<void(uint32_t)>& tile_ended) override {
    for (uint32_t id = 0; id < info_.nodes; ++id) {
      threads_.emplace_back([this, view, id, &tile_ended] { RunNode(view, id, tile_ended); });
    }
    return absl::OkStatus();
  }

  absl::Status Join() override {
    bell_.Ring(info_.nodes);
    threads_.clear();
    return absl::OkStatus();
  }

  [[nodiscard]] bool CallsHost() const override { return true; }
  void Wake() override { bell_.Ring(1); }

 private:
  void RunNode(const MeshView& view, uint32_t id, const std::function<void(uint32_t)>& tile_ended) {
    Work work;
    CpuNode self{kernels_};
    const Node<CpuNode> node{view, self, work, id};
    Worker<CpuNode> worker(node);
    for (;;) {
      const uint64_t epoch = bell_.epoch();
      if (std::atomic_ref(*view.pause).load(std::memory_order_relaxed) >= view.run) break;
      bool worked = Dispatch(node, epoch);
      // This node takes one of the new tasks itself.
      if (const uint32_t queued = std::exchange(self.queued, 0); queued > 1) bell_.Ring(queued - 1);
      worked |= worker.Poll();
      // The host is called between tasks, while this node holds nothing that another could be waiting for.
      for (const uint32_t slot : self.ended) tile_ended(slot);
      self.ended.clear();
      if (worked) continue;
      if (worker.HoldsTicket()) {
        std::this_thread::yield();  // Its task is being queued right now.
      } else {
        bell_.Wait(epoch);
      }
    }
    worker.Pause();
  }

  // Empties the ring, unless that has been done since `epoch` began.
  bool Dispatch(const Node<CpuNode>& node, uint64_t epoch) {
    if (dispatched_epoch_.load(std::memory_order_relaxed) == epoch) return false;
    const std::unique_lock lock(ring_mutex_, std::try_to_lock);
    // The node that has the ring may have read it too early, so look again rather than sleep.
    if (!lock.owns_lock()) {
      std::this_thread::yield();
      return true;
    }
    Dispatcher<CpuNode> dispatcher(node, 0);
    while (dispatcher.Poll()) {
    }
    dispatched_epoch_.store(epoch, std::memory_order_relaxed);
    return true;
  }

  const CpuKernels kernels_;
  const BackendInfo info_;
  Bell bell_;
  std::mutex ring_mutex_;
  std::atomic<uint64_t> dispatched_epoch_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(uint32_t nodes, const CpuKernels& kernels) {
  return std::make_unique<CpuBackend>(nodes, kernels);
}

}  // namespace hashmesh::device
