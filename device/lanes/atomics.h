// The atomic operations of node code, and its clock.
//
// `Atomic` is for words that only one device's nodes share. A word that crosses the link has one writer, and
// is reached only by `LinkWord`'s loads and stores: a GPU's read-modify-write is not atomic against the CPU.
#pragma once

#include <cstdint>

#include "device/lanes/portable.h"

#ifdef __CUDACC__
#include <cuda/atomic>
#else
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>
#endif

namespace hashmesh::device {

#ifdef __CUDACC__
inline namespace gpu_atomics {

namespace order = cuda::std;
template <class T>
using Atomic = cuda::atomic_ref<T, cuda::thread_scope_device>;
template <class T>
using LinkWord = cuda::atomic_ref<T, cuda::thread_scope_system>;

// A load with this order, followed by `AcquirePeeked`, acquires. On the GPU an acquiring load empties the
// SM's cache and holds back the loads behind it, which polling cannot afford. On the CPU the load itself
// acquires, because ThreadSanitizer cannot follow a fence.
inline constexpr auto kPeek = order::memory_order_relaxed;

HASHMESH_NODE void AcquirePeeked() {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
  asm volatile("fence.acquire.sys;" ::: "memory");  // Unlike the full fence, it waits for no store.
#else
  cuda::atomic_thread_fence(order::memory_order_acquire, cuda::thread_scope_system);
#endif
}

HASHMESH_NODE uint64_t NowNs() {
  uint64_t ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

HASHMESH_NODE void AtomicRaise(uint32_t& word, uint32_t value) {
  Atomic<uint32_t>(word).fetch_max(value, order::memory_order_relaxed);
}

// For a word that only this warp's lanes share. Returns what it held.
HASHMESH_NODE uint32_t OrAmongLanes(uint32_t& word, uint32_t bits) {
  return cuda::atomic_ref<uint32_t, cuda::thread_scope_block>(word).fetch_or(bits,
                                                                             order::memory_order_relaxed);
}

// Starts fetching the 128 bytes around `address`. It is a load because the prefetch instruction serves one
// lane at a time.
HASHMESH_NODE void Prefetch(const void* address) {
  asm volatile("{ .reg .u32 unused; ld.volatile.global.L2::128B.u32 unused, [%0]; }" ::"l"(address));
}

// Says that the lane's next step reads or writes there. A GPU's lanes miss the cache together, but a CPU's
// would do so one after another.
HASHMESH_NODE void Expect(const void* /*address*/) {}

// How many rows a warp should load before it uses the first. A CPU looks ahead by itself.
inline constexpr uint32_t kReadsInFlight = 8;

// For a node that waits for another.
HASHMESH_NODE void Relax() { __nanosleep(100); }

}  // namespace gpu_atomics
#else
inline namespace cpu_atomics {

namespace order = std;
template <class T>
using Atomic = std::atomic_ref<T>;
template <class T>
using LinkWord = std::atomic_ref<T>;

inline constexpr auto kPeek = order::memory_order_acquire;

inline void AcquirePeeked() {}

inline uint64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void AtomicRaise(uint32_t& word, uint32_t value) {
  const Atomic<uint32_t> atomic(word);
  for (uint32_t seen = atomic.load(order::memory_order_relaxed);
       seen < value && !atomic.compare_exchange_weak(seen, value, order::memory_order_relaxed);) {
  }
}

inline uint32_t OrAmongLanes(uint32_t& word, uint32_t bits) { return std::exchange(word, word | bits); }

inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  __builtin_prefetch(static_cast<const char*>(address) + 64);
}

inline void Expect(const void* address) { __builtin_prefetch(address); }

inline constexpr uint32_t kReadsInFlight = 1;

inline void Relax() { std::this_thread::yield(); }

}  // namespace cpu_atomics
#endif

inline constexpr auto kRelaxed = order::memory_order_relaxed;
inline constexpr auto kAcquire = order::memory_order_acquire;
inline constexpr auto kRelease = order::memory_order_release;
inline constexpr auto kAcquireRelease = order::memory_order_acq_rel;

}  // namespace hashmesh::device
