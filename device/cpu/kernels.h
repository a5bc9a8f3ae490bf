// The ops, compiled once for each instruction set and chosen at run time.
#pragma once

#include <vector>

#include "device/node/work.h"

namespace hashmesh::device {

struct CpuKernels {
  const char* name;
  uint32_t vector_bytes;
  Step (*run)(Work& work);
};

// Those that this CPU runs, the widest first.
std::vector<CpuKernels> UsableCpuKernels();

// Each is flattened into one function, so that code for a wider set can never stand in for a narrower one's.
Step RunOpBaseline(Work& work);
Step RunOpAvx2(Work& work);
Step RunOpAvx512(Work& work);

}  // namespace hashmesh::device
