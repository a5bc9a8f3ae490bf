// Collectives over the lanes of a warp: CUB on the GPU, loops on the CPU. All lanes call them, and all lanes
// get the result.
#pragma once

#include "device/lanes/lanes.h"

#ifdef __CUDACC__
#include <cub/warp/warp_scan.cuh>
#endif

namespace hashmesh::device {

struct Plus {
  template <class T>
  HASHMESH_NODE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  template <class T>
  HASHMESH_NODE T operator()(T a, T b) const {
    return Max(a, b);
  }
};

// Lane i of the result holds lanes 0 to i, combined by the associative `op`.
template <class T, uint32_t kWidth, class Op>
HASHMESH_NODE Lanes<T, kWidth> InclusiveScan(Lanes<T, kWidth> values, Op op) {
#ifdef __CUDACC__
  typename cub::WarpScan<T>::TempStorage unused;  // Whole warps scan by shuffles.
  cub::WarpScan<T>(unused).InclusiveScan(values.own, values.own, op);
#else
  for (uint32_t lane = 1; lane < kWidth; ++lane) values[lane] = op(values[lane - 1], values[lane]);
#endif
  return values;
}

template <class T, uint32_t kWidth, class Op>
HASHMESH_NODE T Reduce(const Lanes<T, kWidth>& values, Op op) {
  return Broadcast(InclusiveScan(values, op), kWidth - 1);
}

}  // namespace hashmesh::device
