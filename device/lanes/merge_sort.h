// A stable merge sort across the lanes of a warp: CUB's on the GPU, the standard library's on the CPU. All
// lanes call it, and each run of kGroup lanes sorts its own items.
#pragma once

#include "device/lanes/lanes.h"

#ifdef __CUDACC__
#include <cub/warp/warp_merge_sort.cuh>
#else
#include <algorithm>
#endif

namespace hashmesh::device {

// A lane's items. A group's are numbered lane by lane.
template <class T, uint32_t kItems>
struct Items {
  T at[kItems];
};

// Sorts each group's first `valid` keys by `less`. The rest become `last`, which no key may come after.
// `scratch` is the node's own, and the sort may overwrite it.
template <uint32_t kGroup = kWarpLanes, class K, uint32_t kItems, class Less, size_t kScratchWords>
HASHMESH_NODE void StableSort(Lanes<Items<K, kItems>>& keys, uint32_t valid, const K& last, Less less,
                              [[maybe_unused]] uint32_t (&scratch)[kScratchWords]) {
  Each([&](uint32_t lane) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kItems; ++i) {
      if (lane % kGroup * kItems + i >= valid) keys[lane].at[i] = last;
    }
  });
#ifdef __CUDACC__
  using Cub = cub::WarpMergeSort<K, kItems, kGroup>;
  static_assert(sizeof(typename Cub::TempStorage) * (kWarpLanes / kGroup) <= sizeof(scratch));
  SyncLanes();
  Cub(reinterpret_cast<typename Cub::TempStorage*>(scratch)[ThisLane() / kGroup])
      .StableSort(keys.own.at, less);
  SyncLanes();
#else
  for (uint32_t first = 0; first < kWarpLanes; first += kGroup) {
    K flat[kGroup * kItems];
    memcpy(flat, &keys[first], sizeof(flat));
    std::stable_sort(flat, flat + valid, less);
    memcpy(&keys[first], flat, sizeof(flat));
  }
#endif
}

// The same, and each value follows its key.
template <uint32_t kGroup = kWarpLanes, class K, class V, uint32_t kItems, class Less, size_t kScratchWords>
HASHMESH_NODE void StableSort(Lanes<Items<K, kItems>>& keys, Lanes<Items<V, kItems>>& values, uint32_t valid,
                              const K& last, Less less, uint32_t (&scratch)[kScratchWords]) {
  struct Pair {
    K key;
    V value;
  };
  Lanes<Items<Pair, kItems>> pairs;
  Each([&](uint32_t lane) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kItems; ++i) pairs[lane].at[i] = {keys[lane].at[i], values[lane].at[i]};
  });
  StableSort<kGroup>(
      pairs, valid, Pair{last, {}}, [&](const Pair& a, const Pair& b) { return less(a.key, b.key); },
      scratch);
  Each([&](uint32_t lane) {
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < kItems; ++i) {
      keys[lane].at[i] = pairs[lane].at[i].key;
      values[lane].at[i] = pairs[lane].at[i].value;
    }
  });
}

}  // namespace hashmesh::device
