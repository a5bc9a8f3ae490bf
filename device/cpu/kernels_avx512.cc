#include "device/cpu/kernels.h"
#include "device/cpu/rows.h"
#include "device/stages/ops.h"

namespace hashmesh::device {

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx512bw,avx512vl,avx512dq")]] Step RunOpAvx512(Work& work) {
  return RunOp<CpuRows<64>>(work);
}
#endif

}  // namespace hashmesh::device
