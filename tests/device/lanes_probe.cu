#include "tests/device/lanes_probe_node.h"

namespace hashmesh::test {
namespace {

__global__ void ProbeKernel(LanesProbe* probe) {
  __shared__ __align__(16) ProbeScratch scratch;
  RunProbe(*probe, scratch);
}

}  // namespace

bool ProbeOnGpu(LanesProbe& probe) {
  LanesProbe* copy = nullptr;
  if (cudaMalloc(&copy, sizeof(probe)) != cudaSuccess) return false;
  cudaMemcpy(copy, &probe, sizeof(probe), cudaMemcpyDefault);
  ProbeKernel<<<1, device::kWarpLanes>>>(copy);
  cudaMemcpy(&probe, copy, sizeof(probe), cudaMemcpyDefault);
  cudaFree(copy);
  return cudaGetLastError() == cudaSuccess;
}

}  // namespace hashmesh::test
