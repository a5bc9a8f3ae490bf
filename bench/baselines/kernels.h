// Launches of the baselines' kernels. They return at once; errors show at the stream's next synchronization.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace hashmesh::bench {

// Hashes `count` messages of 64 bytes on at most `most_blocks` blocks. The addresses are multiples of 16.
void LaunchSha256d(const char* messages, char* digests, size_t count, int most_blocks, cudaStream_t stream);

// Reads the bytes, and may overwrite the first few.
void LaunchRead(char* data, size_t size_bytes, int blocks, cudaStream_t stream);

}  // namespace hashmesh::bench
