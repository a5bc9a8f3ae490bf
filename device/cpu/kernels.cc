#include "device/cpu/kernels.h"

#include "device/cpu/rows.h"
#include "device/stages/ops.h"

namespace hashmesh::device {

[[gnu::flatten]] Step RunOpBaseline(Work& work) { return RunOp<CpuRows<16>>(work); }

CpuKernels ChooseCpuKernels([[maybe_unused]] uint32_t max_vector_bytes) {
#ifdef __x86_64__
  if (max_vector_bytes >= 64 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq")) {
    return {"AVX-512", 64, RunOpAvx512};
  }
  if (max_vector_bytes >= 32 && __builtin_cpu_supports("avx2")) return {"AVX2", 32, RunOpAvx2};
#endif
  return {"128-bit SIMD", 16, RunOpBaseline};
}

}  // namespace hashmesh::device
