// What lets one source compile as GPU code under nvcc and as CPU code under any other compiler.
#pragma once

#define HASHMESH_PRAGMA(text) _Pragma(#text)

#ifdef __CUDACC__
// Marks a function that nodes run.
#define HASHMESH_NODE __device__ __forceinline__
// Marks a table that nodes read.
#define HASHMESH_TABLE static __device__ constexpr
#define HASHMESH_UNROLL HASHMESH_PRAGMA(unroll)
#define HASHMESH_NO_UNROLL HASHMESH_PRAGMA(unroll 1)
#else
#define HASHMESH_NODE inline
#define HASHMESH_TABLE inline constexpr
#define HASHMESH_NO_UNROLL
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HASHMESH_UNROLL  // Instrumenting unrolled rounds takes the compiler minutes.
#else
#define HASHMESH_UNROLL HASHMESH_PRAGMA(GCC unroll 64)
#endif
#endif

namespace hashmesh::device {

// std::min and std::max are host functions, and take references, which constants on a GPU cannot give.
template <class T>
HASHMESH_NODE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HASHMESH_NODE constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
HASHMESH_NODE constexpr T DivideUp(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace hashmesh::device
