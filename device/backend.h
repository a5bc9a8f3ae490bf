// The seam between a mesh and the hardware that runs its nodes. The Mesh owns its Backend.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "device/node/layout.h"
#include "device/stats.h"

namespace hashmesh::device {

struct BackendInfo {
  std::string name;
  uint32_t nodes;
  uint32_t rings;
  uint32_t lanes;             // How many messages a node hashes side by side.
  size_t memory_bytes;        // The device's own, free.
  bool has_watchdog = false;  // Something kills nodes that run for seconds without a pause.
  // Nodes that have work and make no progress for this long have failed.
  std::chrono::milliseconds hang_time = std::chrono::seconds(30);
};

class Backend {
 public:
  using Memory = std::shared_ptr<uint8_t>;

  virtual ~Backend() = default;

  [[nodiscard]] virtual const BackendInfo& info() const = 0;

  // Zeroed memory that both the host and the nodes reach, and memory for the nodes alone. Either may be
  // allocated and freed only while the nodes are stopped.
  virtual absl::StatusOr<Memory> AllocateHost(size_t size) = 0;
  virtual absl::StatusOr<Memory> AllocateDevice(size_t size) = 0;

  // Lets the nodes reach the caller's pages. `Unpin` needs the nodes stopped.
  virtual absl::Status Pin(void* pages, size_t size) = 0;
  virtual void Unpin(void* pages) = 0;

  // Reads words of device memory while the nodes may be changing them. Any thread may call it.
  virtual absl::Status Read(uint64_t* from, std::span<uint64_t> to) = 0;

  // Starts the nodes, which run until they see `*view.pause` reach `view.run`; `Join` waits for that. Nodes
  // that can call the host call `tile_ended` with each slot whose receipt they have written.
  virtual absl::Status Start(const MeshView& view, const std::function<void(uint32_t)>& tile_ended) = 0;
  virtual absl::Status Join() = 0;
  [[nodiscard]] virtual bool CallsHost() const = 0;

  // Tells sleeping nodes that a ring has a new line. Any thread may call it.
  virtual void Wake() = 0;
};

struct CpuKernels;
std::unique_ptr<Backend> MakeCpuBackend(uint32_t nodes, const CpuKernels& kernels);

// Fails, with the reason, if there is no usable GPU or the program was built without CUDA.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend();

// The one that an engine uses. `cpu_nodes` is above 0. It is alone in its file, so that a test program can
// link a narrower or a faulty one in its place.
absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(Device device, uint32_t cpu_nodes);

}  // namespace hashmesh::device
