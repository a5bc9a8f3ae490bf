// A client on the daemon's host, through the public library.
#include <algorithm>
#include <random>

#include "bench/baselines/cpu.h"
#include "bench/baselines/gpu.h"
#include "bench/drivers/library.h"
#include "bench/rows/rows.h"

namespace hashmesh::bench {

Result ClientAdd(const Settings& settings) {
  Workload workload = InMegaMessages(kSha256d, Messages(settings.Shrunk(kBulkMessages / 8), 64));
  const Rival openssl = TimeAndExpect(settings, OpenSsl(), workload, /*threads=*/1);
  Result result = TimeAdds(settings, workload);
  result.baseline = openssl;
  return result;
}

Result ShmBulk(const Settings& settings) {
  const Workload workload = Sha256dOf64Bytes(settings.Shrunk(kBulkMessages));
  Result result = TimeSharedMemory(settings, workload, kBulkLaps);
  result.baseline = TimeAndCheck(settings, MultiBuffer(), workload);
  if (settings.gpu) result.ceiling = TimeBareKernel(settings, workload);
  return result;
}

Result ShmMixed(const Settings& settings) {
  std::vector<uint32_t> sizes(settings.Shrunk(kBulkMessages / 4));
  std::mt19937 random;
  std::ranges::generate(sizes, [&] { return std::uniform_int_distribution<uint32_t>(20, 600)(random); });
  Workload workload = InGigabytes(kSha256, Messages(std::move(sizes)));
  // Uneven sizes leave SIMD lanes idle, so either may be the faster.
  const Rival openssl = TimeAndExpect(settings, OpenSsl(), workload);
  const Rival lanes = TimeAndCheck(settings, MultiBuffer(), workload);
  const auto [slower, faster] =
      std::ranges::minmax(openssl, lanes, {}, [](const Rival& rival) { return rival.figure.value; });

  Result result = TimeSharedMemory(settings, workload, kBulkLaps);
  result.baseline = faster;
  result.others = {slower};
  if (settings.gpu) result.ceiling = TimeLinkReads(settings);
  return result;
}

}  // namespace hashmesh::bench
