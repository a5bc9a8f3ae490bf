#include "device/cpu/kernels.h"
#include "device/cpu/rows.h"
#include "device/stages/ops.h"

namespace hashmesh::device {

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2")]] Step RunOpAvx2(Work& work) { return RunOp<CpuRows<32>>(work); }
#endif

}  // namespace hashmesh::device
