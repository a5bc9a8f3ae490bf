// The limits that a daemon holds its clients to. Describe reports them.
#pragma once

#include <cstdint>

#include "device/hash/algorithm.h"

namespace hashmesh::server {

// What a response's fields may hold. With their tags and lengths, that is under the 4 MiB that a gRPC client
// accepts by default.
inline constexpr uint64_t kResponseBytes = (uint64_t{4} << 20) - 64;
inline constexpr uint64_t kResponseResults = kResponseBytes / device::kDigestBytes;
inline constexpr uint32_t kMaxIterations = 100'000'000;
inline constexpr uint64_t kMaxIndexNameBytes = 255;
// A list of so many still fits one response.
inline constexpr uint32_t kMostIndexes = 4096;

// What a key takes of an ApplyResponse.
constexpr uint64_t InlineBytesPerKey(bool found, bool value) {
  return (found ? 1 : 0) + (value ? sizeof(uint64_t) : 0);
}

struct Limits {
  uint64_t request_bytes = uint64_t{64} << 20;
  uint64_t batch_messages = uint64_t{1} << 24;
  uint32_t streams = 2048;
  // 0 turns shared memory off.
  uint64_t region_bytes = DefaultRegionBytes();
  uint32_t regions = 1024;
  uint32_t indexes = 256;

  // A quarter of the machine's memory, up to 16 GiB.
  static uint64_t DefaultRegionBytes();
};

}  // namespace hashmesh::server
