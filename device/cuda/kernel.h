// The resident kernel: one block on each SM, each warp a node.
#pragma once

#include <cuda_runtime.h>

#include "device/node/layout.h"

namespace hashmesh::device {

inline constexpr uint32_t kNodesPerBlock = 16;
// The first node of each of the first blocks is a dispatcher.
inline constexpr uint32_t kMaxRings = 8;

// Lets the kernel have its shared memory. Fails if the GPU cannot run it.
cudaError_t PrepareKernel();

// `staging` has kStagingBytes for each node.
cudaError_t LaunchKernel(MeshView view, uint8_t* staging, uint32_t blocks, cudaStream_t stream);

}  // namespace hashmesh::device
