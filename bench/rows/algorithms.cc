// Other algorithms and sizes, through shared memory.
//
// OpenSSL 3.0 has no Keccak-256, so those digests are checked against the project's CPU kernels. KeccakOf4k
// checks the same kernels against OpenSSL's SHA3-256, which differs in one byte of padding.
#include "bench/baselines/cpu.h"
#include "bench/baselines/gpu.h"
#include "bench/drivers/library.h"
#include "bench/rows/rows.h"

namespace hashmesh::bench {
namespace {

// `spec` on the daemon, against `nearest` in OpenSSL.
Result Of4k(const Settings& settings, const HashSpec& spec, const HashSpec& nearest) {
  Workload workload = InGigabytes(nearest, Messages(settings.Shrunk(kBulkMessages / 64), 4096));
  const Rival openssl = TimeAndExpect(settings, OpenSsl(), workload);
  const Rival lanes = TimeAndCheck(settings, MultiBuffer(), workload);
  if (spec != nearest) {
    workload.spec = spec;
    Expect(MultiBuffer(), workload);
  }
  Result result = TimeSharedMemory(settings, workload, kBulkLaps);
  result.baseline = openssl;
  result.others = {lanes};
  if (settings.gpu) result.ceiling = TimeLinkReads(settings);
  return result;
}

}  // namespace

Result Sha256Of4k(const Settings& settings) { return Of4k(settings, kSha256, kSha256); }

Result KeccakOf4k(const Settings& settings) {
  Result result = Of4k(settings, kKeccak, kSha3);
  result.baseline->name += ", SHA3-256";
  return result;
}

Result KeccakOf64(const Settings& settings) {
  Workload workload = InMegaMessages(kKeccak, Messages(settings.Shrunk(kBulkMessages), 64));
  const Rival lanes = TimeAndExpect(settings, MultiBuffer(), workload);
  Result result = TimeSharedMemory(settings, workload, kBulkLaps);
  result.baseline = lanes;
  if (settings.gpu)
    result.ceiling = TimeBareKernel(settings, Sha256dOf64Bytes(settings.Shrunk(kBulkMessages / 4)));
  return result;
}

Result Chain(const Settings& settings) {
  constexpr HashSpec kChain{kSha256.algorithm, 10'000};
  const auto chains = [&](size_t count) {
    return Workload{kChain, Messages(count, sizeof(Digest)), count * kChain.rounds / kGiga};
  };
  // Every chain costs the same, so the CPU is timed on fewer of them. That also checks the kernels against
  // OpenSSL, which would take too long over all the chains.
  Workload few = chains(128 * Cores());
  const Rival openssl = TimeAndExpect(settings, OpenSsl(), few);
  const Rival lanes = TimeAndCheck(settings, MultiBuffer(), few);

  Workload workload = chains(settings.Shrunk(100'000));
  Expect(MultiBuffer(), workload);
  Result result = TimeSharedMemory(settings, workload);
  result.baseline = lanes;
  result.others = {openssl};
  return result;
}

}  // namespace hashmesh::bench
