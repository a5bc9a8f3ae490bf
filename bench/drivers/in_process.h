// Times an engine in this process. Each call makes an engine of its own, and has destroyed it when it
// returns, so the GPU is free for a baseline. Failure ends the job.
#pragma once

#include "bench/harness/workload.h"
#include "device/stats.h"

namespace hashmesh::bench {

struct MeshLoad {
  device::Device device = device::Device::kCuda;
  // Each has a thread, and its own pinned copy of the messages, which must be of one size.
  size_t streams = 1;
  size_t batch_messages = 0;
  // If above 0, messages and digests lie in shared memory, as a client's do, and so many batches are in
  // flight.
  size_t shared_batches = 0;
};

// The rate of streams whose inboxes are kept full.
Result TimeMesh(const Settings& settings, const Workload& workload, const MeshLoad& load);

// The median round trip through the GPU of all the messages as one batch.
Result TimeMeshRoundTrip(const Settings& settings, const Workload& workload);

}  // namespace hashmesh::bench
