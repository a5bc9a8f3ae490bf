// The lane primitives that node code is written in.
//
// Node code describes a whole warp, with uniform control flow: outside `Each`, every lane computes the same
// values and takes the same branches. On the GPU the lanes are threads. On the CPU one thread loops over
// them, so nothing may wait inside `Each`. Every primitive must be called by all lanes.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "device/lanes/portable.h"

namespace hashmesh::device {

inline constexpr uint32_t kWarpLanes = 32;

#ifdef __CUDACC__
inline namespace gpu_lanes {

// One T for each lane. A lane may touch only its own, inside `Each` or `Ballot`.
template <class T, uint32_t kWidth = kWarpLanes>
struct Lanes {
  T own;
  HASHMESH_NODE T& operator[](uint32_t) { return own; }
  HASHMESH_NODE const T& operator[](uint32_t) const { return own; }
};

// Volatile, or everything that any op derives from it would be hoisted out of the node's loop, and held in
// registers.
HASHMESH_NODE uint32_t ThisLane() {
  uint32_t lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane < kWarpLanes);
  return lane;
}

// Makes what any lane has written to memory visible to the others.
HASHMESH_NODE void SyncLanes() { __syncwarp(); }

// Calls f(lane) for every lane.
template <uint32_t kWidth = kWarpLanes, class F>
HASHMESH_NODE void Each(F f) {
  f(ThisLane());
}

// Bit i of the result is f(i).
template <uint32_t kWidth = kWarpLanes, class F>
HASHMESH_NODE uint32_t Ballot(F f) {
  return __ballot_sync(~0U, f(ThisLane()));
}

// Lane i of the result holds the value of lane `from(i)`.
template <class T, uint32_t kWidth, class From>
HASHMESH_NODE Lanes<T, kWidth> Shuffle(const Lanes<T, kWidth>& values, From from) {
  uint32_t words[DivideUp(sizeof(T), sizeof(uint32_t))] = {};
  memcpy(words, &values.own, sizeof(T));
  HASHMESH_UNROLL
  for (uint32_t& word : words) word = __shfl_sync(~0U, word, from(ThisLane()));
  Lanes<T, kWidth> shuffled;
  memcpy(&shuffled.own, words, sizeof(T));
  return shuffled;
}

// The value of lane `from`, for all lanes.
template <class T, uint32_t kWidth>
HASHMESH_NODE T Broadcast(const Lanes<T, kWidth>& values, uint32_t from) {
  return Shuffle(values, [&](uint32_t) { return from; }).own;
}

// Gives lane `to` the value, which all lanes have.
template <class T>
HASHMESH_NODE void SetLane(Lanes<T>& values, uint32_t to, const T& value) {
  if (ThisLane() == to) values.own = value;
}

// Calls f() one time for the warp, and gives all lanes its result. It sees what the lanes wrote before, and
// they see what it wrote or acquired.
template <class F>
HASHMESH_NODE auto Once(F f) {
  SyncLanes();
  if constexpr (std::is_void_v<decltype(f())>) {
    if (ThisLane() == 0) f();
    SyncLanes();
  } else {
    Lanes<decltype(f())> result{};
    if (ThisLane() == 0) result.own = f();
    SyncLanes();
    return Broadcast(result, 0);
  }
}

HASHMESH_NODE uint32_t CountOnes(uint32_t mask) { return __popc(mask); }
HASHMESH_NODE uint32_t CountLowOnes(uint32_t mask) { return __clz(__brev(~mask)); }
HASHMESH_NODE uint32_t BitWidth(uint32_t number) { return 32 - __clz(number); }

}  // namespace gpu_lanes
#else
inline namespace cpu_lanes {

template <class T, uint32_t kWidth = kWarpLanes>
struct Lanes {
  T all[kWidth];
  T& operator[](uint32_t lane) { return all[lane]; }
  const T& operator[](uint32_t lane) const { return all[lane]; }
};

inline void SyncLanes() {}

template <uint32_t kWidth = kWarpLanes, class F>
inline void Each(F f) {
  for (uint32_t lane = 0; lane < kWidth; ++lane) f(lane);
}

template <uint32_t kWidth = kWarpLanes, class F>
inline uint32_t Ballot(F f) {
  uint32_t mask = 0;
  for (uint32_t lane = 0; lane < kWidth; ++lane) mask |= (f(lane) ? 1U : 0U) << lane;
  return mask;
}

template <class T, uint32_t kWidth, class From>
inline Lanes<T, kWidth> Shuffle(const Lanes<T, kWidth>& values, From from) {
  Lanes<T, kWidth> shuffled;
  for (uint32_t lane = 0; lane < kWidth; ++lane) shuffled[lane] = values[from(lane)];
  return shuffled;
}

template <class T, uint32_t kWidth>
inline T Broadcast(const Lanes<T, kWidth>& values, uint32_t from) {
  return values[from];
}

template <class T>
inline void SetLane(Lanes<T>& values, uint32_t to, const T& value) {
  values[to] = value;
}

template <class F>
inline auto Once(F f) {
  return f();
}

inline uint32_t CountOnes(uint32_t mask) { return std::popcount(mask); }
inline uint32_t CountLowOnes(uint32_t mask) { return std::countr_one(mask); }
inline uint32_t BitWidth(uint32_t number) { return std::bit_width(number); }

}  // namespace cpu_lanes
#endif

HASHMESH_NODE bool HasLane(uint32_t mask, uint32_t lane) { return (mask >> lane & 1) != 0; }
HASHMESH_NODE uint32_t FirstLane(uint32_t mask) { return CountLowOnes(~mask); }
// How many of the mask's lanes come before `lane`.
HASHMESH_NODE uint32_t RankIn(uint32_t mask, uint32_t lane) { return CountOnes(mask & ((1U << lane) - 1)); }

// Lane i of the result holds f(i).
template <uint32_t kWidth = kWarpLanes, class F>
HASHMESH_NODE auto Map(F f) {
  Lanes<decltype(f(0U)), kWidth> values;
  Each<kWidth>([&](uint32_t lane) { values[lane] = f(lane); });
  return values;
}

}  // namespace hashmesh::device
