#include "tests/device/lanes_probe_node.h"

namespace hashmesh::test {

void ProbeOnCpu(LanesProbe& probe) {
  ProbeScratch scratch;
  RunProbe(probe, scratch);
}

#ifndef HASHMESH_CUDA
bool ProbeOnGpu(LanesProbe& /*probe*/) { return false; }
#endif

}  // namespace hashmesh::test
