#include "device/backend.h"

#include "device/cpu/kernels.h"

namespace hashmesh::device {

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(Device device, uint32_t cpu_nodes) {
  return device == Device::kCuda ? MakeCudaBackend() : MakeCpuBackend(cpu_nodes, UsableCpuKernels().front());
}

}  // namespace hashmesh::device
