// The engine runs streams on one GPU and the CPU beside it, or on the CPU alone.
//
// Any thread may call it. Its streams and shared buffers must be destroyed before it is. One CUDA engine
// fills the GPU: while it lives, no other kernel is sure to run, and CUDA calls that free memory may block.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "device/batch.h"
#include "device/index.h"
#include "device/pipeline.h"
#include "device/stats.h"
#include "device/stream.h"

namespace hashmesh::device {

inline constexpr uint32_t kMostStreams = 4096;

struct EngineOptions {
  Device device = Device::kCpu;
  // Threads of the CPU mesh. 0 is one for each core that the process may use.
  uint32_t cpu_nodes = 0;
  // At most kMostStreams.
  uint32_t max_streams = 2048;
  // Pinned memory for inboxes and sinks. None of those takes over a 32nd of it.
  size_t arena_bytes = size_t{1} << 30;
  // The main device's memory for indexes and for what stages hold. 0 is a quarter of what is free, up to 16
  // GiB. Beside a GPU, the linked calls that stay on the CPU may take as much again of the host's.
  size_t device_bytes = 0;
  // Called, on a thread of the engine, if the device fails. No stream makes progress after that, so it should
  // end the process. By default it aborts.
  std::function<void(const absl::Status&)> on_fault;
};

class Engine {
 public:
  // Fails, with the reason, if the device is not usable.
  static absl::StatusOr<std::unique_ptr<Engine>> Create(const EngineOptions& options);
  ~Engine();

  [[nodiscard]] Device device() const;
  [[nodiscard]] const std::string& device_name() const;
  [[nodiscard]] uint32_t nodes() const;

  // Memory for a batch, with whatever it last held. When the arena is full it comes from the heap, and the
  // batch then runs on the CPU: so no stream ever waits for another's memory.
  Buffer Allocate(size_t size);

  // Lets nodes reach the caller's own pages. The engine keeps its share of `pages` until the last copy of the
  // buffer is gone and they are unpinned, which it does on a thread of its own. It blocks, so no listener may
  // call it.
  absl::StatusOr<Buffer> Share(std::shared_ptr<uint8_t> pages, size_t size);

  // An empty index, which takes no memory until it is used. Without a journal, its changes are not recorded.
  std::shared_ptr<Index> CreateIndex(std::shared_ptr<Journal> journal = nullptr);

  // Fails with RESOURCE_EXHAUSTED if too many streams are open. `listener` is needed only for
  // `Stream::Watch`.
  absl::StatusOr<std::unique_ptr<Stream>> Open(const Pipeline& pipeline,
                                               const std::weak_ptr<Listener>& listener = {});

  [[nodiscard]] Stats ReadStats() const;

  // Hashes known answers through each mesh, however busy or full the engine is, and blocks until they are
  // back. One thread at a time may call it, and none after it has failed.
  absl::Status RunSelfTest();

 private:
  explicit Engine(std::unique_ptr<Resources> resources);

  std::unique_ptr<Resources> resources_;
};

}  // namespace hashmesh::device
