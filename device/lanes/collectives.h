// Collectives over the lanes of a warp: CUB on the GPU, loops on the CPU. The values may be any trivially
// copyable records, and `op` must be associative but need not commute.
//
// All lanes call them. Those with a `kGroup` work on each run of that many lanes by itself; it is a power of
// two, and 0 stands for the whole warp.
#pragma once

#include "device/lanes/lanes.h"

#ifdef __CUDACC__
#include <cub/warp/warp_reduce.cuh>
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

template <uint32_t kGroup, uint32_t kWidth>
inline constexpr uint32_t kGroupLanes = kGroup == 0 ? kWidth : kGroup;  // NOLINT(bugprone-branch-clone)

// Each lane gets the value of its group's lane `from`.
template <uint32_t kGroup, class T, uint32_t kWidth>
HASHMESH_NODE Lanes<T, kWidth> GroupBroadcast(const Lanes<T, kWidth>& values, uint32_t from) {
  return Shuffle(values, [&](uint32_t lane) { return lane - lane % kGroupLanes<kGroup, kWidth> + from; });
}

// Each lane gets its group's lanes up to its own, combined. Lanes past the valid ones spoil no earlier
// result.
template <uint32_t kGroup = 0, class T, uint32_t kWidth, class Op>
HASHMESH_NODE Lanes<T, kWidth> InclusiveScan(Lanes<T, kWidth> values, Op op) {
  constexpr uint32_t kLanes = kGroupLanes<kGroup, kWidth>;
#ifdef __CUDACC__
  typename cub::WarpScan<T, kLanes>::TempStorage unused;  // Powers of two work by shuffles.
  cub::WarpScan<T, kLanes>(unused).InclusiveScan(values.own, values.own, op);
#else
  for (uint32_t lane = 1; lane < kWidth; ++lane) {
    if (lane % kLanes != 0) values[lane] = op(values[lane - 1], values[lane]);
  }
#endif
  return values;
}

// Each lane gets `initial` and its group's lanes before its own, combined.
template <uint32_t kGroup = 0, class T, uint32_t kWidth, class Op>
HASHMESH_NODE Lanes<T, kWidth> ExclusiveScan(Lanes<T, kWidth> values, T initial, Op op) {
  constexpr uint32_t kLanes = kGroupLanes<kGroup, kWidth>;
#ifdef __CUDACC__
  typename cub::WarpScan<T, kLanes>::TempStorage unused;
  cub::WarpScan<T, kLanes>(unused).ExclusiveScan(values.own, values.own, initial, op);
#else
  T sum = initial;
  for (uint32_t lane = 0; lane < kWidth; ++lane) {
    const T before = lane % kLanes == 0 ? initial : sum;
    sum = op(before, values[lane]);
    values[lane] = before;
  }
#endif
  return values;
}

// A segment starts at each group's first lane, and at each lane whose bit is set in `heads`. Its first lane
// gets all of it, combined. The other lanes get values of no meaning.
template <uint32_t kGroup = 0, class T, uint32_t kWidth, class Op>
HASHMESH_NODE Lanes<T, kWidth> SegmentedReduce(Lanes<T, kWidth> values, uint32_t heads, Op op) {
  constexpr uint32_t kLanes = kGroupLanes<kGroup, kWidth>;
#ifdef __CUDACC__
  typename cub::WarpReduce<T, kLanes>::TempStorage unused;
  values.own =
      cub::WarpReduce<T, kLanes>(unused).HeadSegmentedReduce(values.own, heads >> ThisLane() & 1, op);
#else
  for (uint32_t lane = kWidth - 1; lane != 0; --lane) {
    if (lane % kLanes != 0 && (heads >> lane & 1) == 0) values[lane - 1] = op(values[lane - 1], values[lane]);
  }
#endif
  return values;
}

// Each lane gets its group's first `valid` lanes, combined. There is at least one.
template <uint32_t kGroup, class T, uint32_t kWidth, class Op>
HASHMESH_NODE Lanes<T, kWidth> GroupReduce(Lanes<T, kWidth> values, Op op, uint32_t valid) {
#ifdef __CUDACC__
  using Cub = cub::WarpReduce<T, kGroupLanes<kGroup, kWidth>>;
  typename Cub::TempStorage unused;
  values.own = Cub(unused).Reduce(values.own, op, static_cast<int>(valid));
  return GroupBroadcast<kGroup>(values, 0);
#else
  for (uint32_t first = 0; first < kWidth; first += kGroupLanes<kGroup, kWidth>) {
    for (uint32_t i = 1; i < valid; ++i) values[first] = op(values[first], values[first + i]);
  }
  return GroupBroadcast<kGroup>(values, 0);
#endif
}

// The first `valid` lanes of the warp, combined, for all lanes.
template <class T, uint32_t kWidth, class Op>
HASHMESH_NODE T Reduce(const Lanes<T, kWidth>& values, Op op, uint32_t valid = kWidth) {
  return Broadcast(GroupReduce<0>(values, op, valid), 0);
}

// Lane i of each group gets the group's first `valid` lanes of batch i, combined. Lanes past the batches get
// batch 0's.
template <uint32_t kGroup = 0, class T, uint32_t kWidth, uint32_t kBatches, class Op>
HASHMESH_NODE Lanes<T, kWidth> BatchedReduce(const Lanes<T, kWidth> (&batches)[kBatches], Op op,
                                             uint32_t valid) {
  constexpr uint32_t kLanes = kGroupLanes<kGroup, kWidth>;
  static_assert(kBatches <= kLanes);
  Lanes<T, kWidth> results = GroupReduce<kGroup>(batches[0], op, valid);
  HASHMESH_UNROLL
  for (uint32_t batch = 1; batch < kBatches; ++batch) {
    const Lanes<T, kWidth> reduced = GroupReduce<kGroup>(batches[batch], op, valid);
    Each<kWidth>([&](uint32_t lane) {
      if (lane % kLanes == batch) results[lane] = reduced[lane];
    });
  }
  return results;
}

}  // namespace hashmesh::device
