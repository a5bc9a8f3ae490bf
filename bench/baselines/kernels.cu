// These share only the SHA-256 rounds with the mesh, so a slip in how the mesh moves bytes cannot slow its
// baseline.
#include <algorithm>

#include "bench/baselines/kernels.h"
#include "device/hash/sha256.h"

namespace hashmesh::bench {
namespace {

constexpr unsigned kLanes = 32;
constexpr unsigned kBlockThreads = 256;
// In units of 16 bytes.
constexpr unsigned kMessageUnits = 4;
constexpr unsigned kDigestUnits = 2;

template <int kWords>
__device__ void SwapBytes(uint32_t (&words)[kWords]) {
#pragma unroll
  for (uint32_t& word : words) word = __byte_perm(word, 0, 0x0123);
}

__device__ void Sha256d(const uint4 (&message)[kMessageUnits], uint4 (&digest)[kDigestUnits]) {
  uint32_t words[16];
  uint32_t inner[8];
  uint32_t outer[8];
  memcpy(words, message, sizeof(words));
  SwapBytes(words);
  device::Sha256::HashShort<64>(words, inner);
  device::Sha256::HashShort<32>(inner, outer);
  SwapBytes(outer);
  memcpy(digest, outer, sizeof(outer));
}

// A warp takes 32 messages at a time. Its loads and stores cover whole 512-byte rows, which the link needs to
// reach its limit, and lanes trade units through shared memory.
__global__ void HashKernel(const uint4* __restrict__ messages, uint4* __restrict__ digests, size_t count) {
  __shared__ uint4
      tables[kBlockThreads / kLanes][kMessageUnits][kLanes + 2];  // Padded against bank conflicts.
  auto& table = tables[threadIdx.x / kLanes];
  const unsigned lane = threadIdx.x % kLanes;
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t first = blockIdx.x * blockDim.x + threadIdx.x - lane; first < count; first += stride) {
    const unsigned held = min(count - first, size_t{kLanes});
    uint4 message[kMessageUnits] = {};
#pragma unroll
    for (unsigned row = 0; row < kMessageUnits; ++row) {
      const unsigned unit = row * kLanes + lane;
      if (unit < held * kMessageUnits) message[row] = messages[first * kMessageUnits + unit];
    }
#pragma unroll
    for (unsigned row = 0; row < kMessageUnits; ++row) {
      table[lane % kMessageUnits][(row * kLanes + lane) / kMessageUnits] = message[row];
    }
    __syncwarp();
#pragma unroll
    for (unsigned unit = 0; unit < kMessageUnits; ++unit) message[unit] = table[unit][lane];

    uint4 digest[kDigestUnits];
    Sha256d(message, digest);

#pragma unroll
    for (unsigned unit = 0; unit < kDigestUnits; ++unit) table[unit][lane] = digest[unit];
    __syncwarp();
#pragma unroll
    for (unsigned row = 0; row < kDigestUnits; ++row) {
      const unsigned unit = row * kLanes + lane;
      if (unit < held * kDigestUnits)
        digests[first * kDigestUnits + unit] = table[lane % kDigestUnits][unit / kDigestUnits];
    }
    __syncwarp();
  }
}

__global__ void ReadKernel(uint4* data, size_t units) {
  uint32_t sum = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < units; i += size_t{gridDim.x} * blockDim.x) {
    const uint4 unit = data[i];
    sum += unit.x + unit.y + unit.z + unit.w;
  }
  // Hardly ever true, but it keeps the compiler from dropping the loads.
  if (sum == 1) data->x = sum;
}

}  // namespace

void LaunchSha256d(const char* messages, char* digests, size_t count, int most_blocks, cudaStream_t stream) {
  const unsigned threads = count <= kLanes ? kLanes : kBlockThreads;
  const unsigned blocks = std::min<size_t>((count + threads - 1) / threads, most_blocks);
  HashKernel<<<blocks, threads, 0, stream>>>(reinterpret_cast<const uint4*>(messages),
                                             reinterpret_cast<uint4*>(digests), count);
}

void LaunchRead(char* data, size_t size_bytes, int blocks, cudaStream_t stream) {
  ReadKernel<<<blocks, kBlockThreads, 0, stream>>>(reinterpret_cast<uint4*>(data),
                                                   size_bytes / sizeof(uint4));
}

}  // namespace hashmesh::bench
