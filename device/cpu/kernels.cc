#include "device/cpu/kernels.h"

#include "device/cpu/rows.h"
#include "device/stages/ops.h"

namespace hashmesh::device {

[[gnu::flatten]] Step RunOpBaseline(Work& work) { return RunOp<CpuRows<16>>(work); }

std::vector<CpuKernels> UsableCpuKernels() {
  std::vector<CpuKernels> usable;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq"))
    usable.push_back({"AVX-512", 64, RunOpAvx512});
  if (__builtin_cpu_supports("avx2")) usable.push_back({"AVX2", 32, RunOpAvx2});
#endif
  usable.push_back({"128-bit SIMD", 16, RunOpBaseline});
  return usable;
}

}  // namespace hashmesh::device
