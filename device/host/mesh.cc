#include "device/host/mesh.h"

#include <bit>

#include "device/check.h"
#include "device/node/ring.h"

namespace hashmesh::device {

absl::StatusOr<std::unique_ptr<Mesh>> Mesh::Create(std::unique_ptr<Backend> backend, uint32_t ports,
                                                   Callbacks callbacks) {
  const BackendInfo& info = backend->info();
  // CPU nodes are few, so they need a queue behind them to ride out the host's pauses.
  const uint32_t link_slots = backend->CallsHost() ? std::max(64U, 16 * info.nodes) : info.nodes * 2 / 3;
  const uint32_t compute_slots = 4 * info.nodes;
  std::unique_ptr<Mesh> mesh(new Mesh(std::move(backend), ports, link_slots, compute_slots));
  if (absl::Status status = mesh->AllocateView(ports); !status.ok()) return status;
  mesh->Connect(std::move(callbacks));
  return mesh;
}

Mesh::Mesh(std::unique_ptr<Backend> backend, uint32_t ports, uint32_t link_slots, uint32_t compute_slots)
    : backend_(std::move(backend)),
      rings_(backend_->info().rings),
      pools_{SlotPool(ports * kOwnSlots, link_slots),
             SlotPool(ports * kOwnSlots + link_slots, compute_slots)},
      watchers_(ports * kOwnSlots + link_slots + compute_slots) {
  Check(watchers_.size() <= 1U << 16, "a slot's number fits 16 bits");
}

absl::Status Mesh::AllocateView(uint32_t ports) {
  const BackendInfo& info = backend_->info();
  const auto slots = static_cast<uint32_t>(watchers_.size());
  // What can be unconsumed in a ring: a tile for each shared slot, and for each port a tile and a doorbell
  // for each own slot, and a cancel and a reset for this stream and the last.
  const uint32_t most_notes = slots - ports * kOwnSlots + DivideUp(ports, info.rings) * (2 * kOwnSlots + 4);
  view_.ring_count = info.rings;
  view_.ring_lines = std::bit_ceil(most_notes + kWarpLanes);
  view_.queue_cells = std::bit_ceil(slots + info.nodes);

  absl::Status status;
  const auto allocate = [&]<class T>(auto from, T*& array, size_t count) {
    absl::StatusOr<Backend::Memory> memory = std::invoke(from, *backend_, count * sizeof(T));
    status.Update(memory.status());
    if (memory.ok()) array = reinterpret_cast<T*>(memory_.emplace_back(*std::move(memory)).get());
  };
  allocate(&Backend::AllocateHost, view_.rings, size_t{info.rings} * view_.ring_lines);
  allocate(&Backend::AllocateHost, view_.pause, 1);
  allocate(&Backend::AllocateHost, view_.receipts, slots);
  allocate(&Backend::AllocateDevice, view_.control, 1);
  allocate(&Backend::AllocateDevice, view_.queue, view_.queue_cells);
  allocate(&Backend::AllocateDevice, view_.ring_cursors, info.rings);
  allocate(&Backend::AllocateDevice, view_.tickets, info.nodes);
  allocate(&Backend::AllocateDevice, view_.slots, slots);
  allocate(&Backend::AllocateDevice, view_.progress, slots);
  allocate(&Backend::AllocateDevice, view_.carries, size_t{ports} * kOwnSlots);
  allocate(&Backend::AllocateDevice, view_.ports, ports);
  allocate(&Backend::AllocateDevice, view_.counters, kCounterShards);
  return status;
}

void Mesh::Connect(Callbacks callbacks) {
  tile_ended_ = [this, on_progress = std::move(callbacks.on_progress)](uint32_t slot) {
    if (const uint16_t watcher = watchers_[slot].exchange(0, std::memory_order_acq_rel))
      on_progress(watcher - 1);
  };
  if (!backend_->CallsHost()) poller_.emplace(view_.receipts, tile_ended_);
  supervisor_.emplace(
      Supervisor::Nodes{.start =
                            [this](uint64_t run) {
                              MeshView view = view_;
                              view.run = run;
                              return backend_->Start(view, tile_ended_);
                            },
                        .stop =
                            [this](uint64_t run) {
                              std::atomic_ref(*view_.pause).store(run, std::memory_order_relaxed);
                              return backend_->Join();
                            },
                        .activity = [this] { return ReadActivity(); },
                        .on_fault = std::move(callbacks.on_fault),
                        .has_watchdog = backend_->info().has_watchdog,
                        .hang_time = backend_->info().hang_time});
}

void Mesh::Post(std::span<const Tile> notes) {
  const uint32_t index = notes.front().port % view_.ring_count;
  {
    Ring& ring = rings_[index];
    const std::scoped_lock lock(ring.mutex);
    for (const Tile& note : notes) {
      // The dispatcher read these lines a lap ago. This is far enough ahead that it is not reading them now.
      __builtin_prefetch(&LineAt(view_, index, ring.posted + 4 * kWarpLanes), /*rw=*/1);
      WriteLine(view_, index, ring.posted++, note);
    }
  }
  backend_->Wake();
  supervisor_->Wake();
}

bool Mesh::Watch(const Tile& tile) {
  // Both this and `tile_ended_` exchange the watcher, so whichever is second sees what the first did before.
  const bool watched = watchers_[tile.slot].exchange(tile.port + 1, std::memory_order_acq_rel) != 0;
  const uint8_t turn = ReceiptOf(tile.slot).turn;
  if (poller_ && !watched) poller_->Watch(tile.slot, tile.turn - 1);
  return turn != tile.turn;
}

absl::StatusOr<CounterShard> Mesh::ReadCounters() const {
  using Words = std::array<uint64_t, sizeof(CounterShard) / sizeof(uint64_t)>;
  std::vector<uint64_t> words(kCounterShards * Words().size());
  if (absl::Status status = backend_->Read(reinterpret_cast<uint64_t*>(view_.counters), words);
      !status.ok()) {
    return status;
  }
  Words sum{};
  for (size_t i = 0; i < words.size(); ++i) sum[i % sum.size()] += words[i];
  return std::bit_cast<CounterShard>(sum);
}

absl::StatusOr<Supervisor::Activity> Mesh::ReadActivity() {
  Supervisor::Activity activity{};
  for (Ring& ring : rings_) {
    const std::scoped_lock lock(ring.mutex);
    activity.notes += ring.posted;
  }
  const absl::StatusOr<CounterShard> counters = ReadCounters();
  if (!counters.ok()) return counters.status();
  activity.busy = counters->notes != activity.notes;
  activity.progress = counters->notes;
  for (const NodeCounters& stage : counters->stages) {
    activity.busy |= stage.tasks_queued != stage.tasks_ended;
    activity.progress += stage.tasks_ended + stage.busy_ns;
  }
  return activity;
}

}  // namespace hashmesh::device
