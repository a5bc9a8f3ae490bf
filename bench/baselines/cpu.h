// Hashing on the CPU with no mesh: the baselines, and the source of expected digests. Any thread may call
// these. Failure ends the job.
#pragma once

#include <string>
#include <string_view>

#include "bench/harness/parallel.h"
#include "bench/harness/workload.h"

namespace hashmesh::bench {

struct CpuHasher {
  std::string name;
  // Writes the digests of the messages from `begin` up to `end` at those places in `digests`.
  void (*hash)(const HashSpec& spec, const Messages& messages, size_t begin, size_t end, Digest* digests);
};

// SHA-256 and SHA3-256 only.
CpuHasher OpenSsl();
// The project's own kernels called directly, a message to each SIMD lane. For messages of up to some KiB.
CpuHasher MultiBuffer();
// The same code on the chunks of BLAKE3 messages that are longer than 64 KiB.
CpuHasher Subtrees();
// The project's code for one message at a time, of any size. One round only.
CpuHasher Serial();

// The name of a baseline that has so many threads.
inline std::string OnCores(const std::string& name, size_t threads) {
  return name + " on " + (threads == 1 ? "one core" : std::to_string(threads) + " cores");
}

// For a caller that has no Messages.
Digest OpenSslSha256(std::string_view message, uint32_t rounds);

// Fills `workload.expected`.
void Expect(const CpuHasher& hasher, Workload& workload);
// Fills `workload.expected`, and times that.
Rival TimeAndExpect(const Settings& settings, const CpuHasher& hasher, Workload& workload,
                    size_t threads = Cores());
// Times `hasher`, and checks it against `workload.expected`.
Rival TimeAndCheck(const Settings& settings, const CpuHasher& hasher, const Workload& workload);

// sha256d of that many messages of 64 bytes, in M msg/s, with OpenSSL's digests expected.
Workload Sha256dOf64Bytes(size_t count);

}  // namespace hashmesh::bench
