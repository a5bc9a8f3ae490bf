// Pipelines that have groups, through shared memory, in millions of messages a second.
#include <bit>

#include "bench/baselines/gpu.h"
#include "bench/baselines/groups.h"
#include "bench/drivers/library.h"
#include "bench/rows/rows.h"

namespace hashmesh::bench {
namespace {

using OnCpu = absl::FunctionRef<Records(const CpuHasher&)>;

// Times the daemon, which must give what the baseline gave.
Result AgainstCpu(const Settings& settings, GroupWorkload& workload, size_t laps, const std::string& method,
                  OnCpu on_cpu) {
  const CpuHasher lanes = MultiBuffer();
  const Figure cpu =
      TimePasses(settings, workload.messages.count() / kMega, [&] { workload.expected = on_cpu(lanes); });
  Result result = TimeSharedMemory(settings, workload, laps);
  result.baseline = {lanes.name + " on " + std::to_string(Cores()) + " cores, " + method, cpu};
  if (settings.gpu) result.ceiling = LinkCeiling(settings, workload.messages.one_size());
  return result;
}

// The baseline shares its hash rounds with the daemon, so OpenSSL has to agree too.
Result AgainstCpuAndOpenSsl(const Settings& settings, GroupWorkload& workload, size_t laps,
                            const std::string& method, OnCpu on_cpu) {
  Result result = AgainstCpu(settings, workload, laps, method, on_cpu);
  if (on_cpu(OpenSsl()) != workload.expected) Fail("OpenSSL gives other results");
  return result;
}

size_t ShrunkPowerOfTwo(const Settings& settings, size_t exponent) {
  return std::bit_floor(settings.Shrunk(size_t{1} << exponent));
}

}  // namespace

Result MerkleLarge(const Settings& settings) {
  GroupWorkload workload{"merkle ssz", Messages(ShrunkPowerOfTwo(settings, 26), sizeof(Digest))};
  return AgainstCpuAndOpenSsl(settings, workload, /*laps=*/1, "level by level in cache",
                              [&](const CpuHasher& hasher) { return SszRoot(hasher, workload.messages); });
}

Result MerkleMany(const Settings& settings) {
  constexpr size_t kTreeLeaves = 2000;
  GroupWorkload workload{"merkle bitcoin leaves=hashes",
                         Messages(settings.Shrunk(16'384) * kTreeLeaves, sizeof(Digest)), kTreeLeaves};
  return AgainstCpuAndOpenSsl(
      settings, workload, kBulkLaps, "level by level in cache",
      [&](const CpuHasher& hasher) { return BitcoinRoots(hasher, workload.messages, kTreeLeaves); });
}

Result SmallestOfMany(const Settings& settings) {
  constexpr size_t kKept = 100;
  GroupWorkload workload{"sha256d | smallest " + std::to_string(kKept),
                         Messages(settings.Shrunk(kBulkMessages), 64)};
  return AgainstCpuAndOpenSsl(settings, workload, kBulkLaps, "into a heap", [&](const CpuHasher& hasher) {
    return Smallest(hasher, workload.messages, kKept);
  });
}

// A row is an ABI-encoded address and amount. A pass is one tree, from its first row to its root.
Result AirdropRoot(const Settings& settings) {
  GroupWorkload workload{"keccak256 iterations=2 | sort | merkle openzeppelin",
                         Messages(ShrunkPowerOfTwo(settings, 20), 64)};
  const Airdrop airdrop(workload.messages);
  return AgainstCpu(settings, workload, /*laps=*/1, "with a radix sort",
                    [&](const CpuHasher& hasher) { return airdrop.Root(hasher); });
}

}  // namespace hashmesh::bench
