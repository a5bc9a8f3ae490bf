#include "device/engine.h"

#include <sched.h>

#include <future>

#include "common/status.h"
#include "device/check.h"
#include "device/host/host_index.h"
#include "device/host/stage_table.h"

namespace hashmesh::device {
namespace {

uint32_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

absl::Status AddMesh(Resources& resources, Device device, const EngineOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(auto backend,
                            MakeBackend(device, options.cpu_nodes != 0 ? options.cpu_nodes : UsableCores()));
  Mesh::Callbacks callbacks{[&resources](uint16_t port) { resources.Notify(port); }, options.on_fault};
  if (!callbacks.on_fault)
    callbacks.on_fault = [](const absl::Status& status) { Check(false, status.ToString().c_str()); };
  const size_t self_test_port = resources.ports.size();
  HASHMESH_ASSIGN_OR_RETURN((device == Device::kCuda ? resources.gpu : resources.cpu),
                            Mesh::Create(std::move(backend), self_test_port + 1, std::move(callbacks)));
  HASHMESH_ASSIGN_OR_RETURN(SelfTest self_test, SelfTest::Create(resources.MeshOf(device), self_test_port));
  resources.self_tests.push_back(std::move(self_test));
  return absl::OkStatus();
}

absl::Status AddArena(Resources& resources, Device device, size_t size) {
  Backend& backend = resources.MeshOf(device).backend();
  if (size == 0) size = std::min(backend.info().memory_bytes / 4, size_t{16} << 30);
  HASHMESH_ASSIGN_OR_RETURN(Backend::Memory memory, backend.AllocateDevice(size));
  const bool main = device == resources.MainDevice();
  (main ? resources.on_device : resources.on_cpu) =
      std::make_shared<Arena>(Buffer{std::move(memory), size, main ? Place::kDevice : Place::kHeap},
                              /*pageable=*/device == Device::kCpu);
  return absl::OkStatus();
}

absl::Status AddMemory(Resources& resources, const EngineOptions& options) {
  Backend& backend = resources.MeshOf(resources.MainDevice()).backend();
  const size_t reserve_bytes = resources.ports.size() * kReserveResults * kDigestBytes;
  const auto host = backend.AllocateHost(reserve_bytes + options.arena_bytes);
  if (!host.ok()) return host.status();
  resources.reserves = {*host, reserve_bytes, Place::kPinned};
  resources.pinned = std::make_shared<Arena>(resources.reserves.Slice(reserve_bytes, options.arena_bytes));
  if (resources.gpu != nullptr) HASHMESH_TRY(AddArena(resources, Device::kCuda, options.device_bytes));
  return AddArena(resources, Device::kCpu, options.device_bytes);
}

// For two counts that are read at different moments.
uint64_t Excess(uint64_t more, uint64_t fewer) { return more - std::min(more, fewer); }

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(const EngineOptions& options) {
  Check(options.max_streams <= kMostStreams, "max_streams is at most kMostStreams");
  auto resources = std::make_unique<Resources>(options.max_streams);
  if (options.device == Device::kCuda) HASHMESH_TRY(AddMesh(*resources, Device::kCuda, options));
  HASHMESH_TRY(AddMesh(*resources, Device::kCpu, options));
  HASHMESH_TRY(AddMemory(*resources, options));
  return std::unique_ptr<Engine>(new Engine(std::move(resources)));
}

Engine::Engine(std::unique_ptr<Resources> resources) : resources_(std::move(resources)) {}
Engine::~Engine() = default;

Device Engine::device() const { return resources_->MainDevice(); }
const std::string& Engine::device_name() const { return resources_->MeshOf(device()).backend().info().name; }
uint32_t Engine::nodes() const { return resources_->MeshOf(device()).backend().info().nodes; }

Buffer Engine::Allocate(size_t size) { return resources_->AllocateHost(size); }

absl::StatusOr<Buffer> Engine::Share(std::shared_ptr<uint8_t> pages, size_t size) {
  Mesh& mesh = resources_->MeshOf(device());
  uint8_t* address = pages.get();
  if (absl::Status status = mesh.backend().Pin(address, size); !status.ok()) return status;
  if (device() == Device::kCuda) {
    // CUDA says nothing of memory that is pinned after a kernel's launch, and its memory checker takes it for
    // unmapped.
    const auto paused = std::make_shared<std::promise<void>>();
    const std::future<void> pause = paused->get_future();
    mesh.supervisor().WhileStopped([paused] { paused->set_value(); });
    pause.wait();
  }
  // CUDA cannot unpin while the kernel is resident.
  auto release = [&mesh, pages = std::move(pages)](uint8_t* /*address*/) mutable {
    mesh.supervisor().WhileStopped([&mesh, pages = std::move(pages)] { mesh.backend().Unpin(pages.get()); });
  };
  return Buffer{{address, std::move(release)}, size, Place::kShared};
}

std::shared_ptr<Index> Engine::CreateIndex(std::shared_ptr<Journal> journal) {
  return std::make_shared<HostIndex>(resources_->on_device, std::move(journal));
}

absl::StatusOr<std::unique_ptr<Stream>> Engine::Open(const Pipeline& pipeline,
                                                     const std::weak_ptr<Listener>& listener) {
  Check(!pipeline.empty() && pipeline.size() <= kMaxStages, "a pipeline has 1 to kMaxStages stages");
  const Pipeline stages = WithImpliedStages(pipeline);
  absl::StatusOr<Resources::Ports> ports = resources_->OpenPorts(stages.size(), listener);
  if (!ports.ok()) return ports.status();
  return std::make_unique<Stream>(*resources_, stages, *std::move(ports));
}

Stats Engine::ReadStats() const {
  Stats stats{.streams = resources_->OpenStreams(),
              .arena = resources_->pinned->Fill(),
              .device_memory = resources_->on_device->Fill()};
  for (const PortRecord& port : resources_->ports) {
    for (size_t i = 0; i < kStageKinds; ++i) {
      const StageTallies& stage = port.stages[i];
      const uint64_t accepted = stage.accepted.Get();
      stats.stages[i].accepted += accepted;
      stats.stages[i].waiting += Excess(accepted + stage.made.Get(),
                                        stage.posted.Get() + stage.dropped.Get() + stage.consumed.Get());
      stats.stages[i].consumed += stage.consumed.Get();
      stats.stages[i].made += stage.made.Get();
      stats.stages[i].cancelled += stage.dropped.Get();
    }
    stats.graphs.graphs += port.graphs.graphs.Get();
    stats.graphs.levels += port.graphs.levels.Get();
    stats.graphs.spins += port.graphs.spins.Get();
    for (size_t i = 0; i < stats.pipes.size(); ++i) {
      stats.pipes[i].used_bytes += port.pipes[i].used_bytes.Get();
      stats.pipes[i].capacity_bytes += port.pipes[i].capacity_bytes.Get();
    }
  }
  for (const Device device : {Device::kCuda, Device::kCpu}) {
    if (device == Device::kCuda && resources_->gpu == nullptr) continue;
    Mesh& mesh = resources_->MeshOf(device);
    const absl::StatusOr<CounterShard> counters = mesh.ReadCounters();
    if (!counters.ok()) continue;  // The supervisor reports the fault.
    DeviceStats& nodes = stats.devices.emplace_back(DeviceStats{
        device, mesh.backend().info().nodes, mesh.supervisor().resident(), mesh.supervisor().starts()});
    for (size_t i = 0; i < kStageKinds; ++i) {
      const NodeCounters& stage = counters->stages[i];
      nodes.stages[i] = {stage.hashed, stage.carried, Excess(stage.carried, stage.left_carry), stage.stalls,
                         stage.busy_ns};
      stats.stages[i].waiting += Excess(stage.held_back, stage.let_go);
      stats.stages[i].cancelled += stage.cancelled;
    }
  }
  return stats;
}

absl::Status Engine::RunSelfTest() {
  // If the nodes hang, the supervisor is the first to say so.
  const std::chrono::milliseconds patience = 2 * resources_->MeshOf(device()).backend().info().hang_time;
  for (SelfTest& self_test : resources_->self_tests) HASHMESH_TRY(self_test.Run(patience));
  return absl::OkStatus();
}

}  // namespace hashmesh::device
