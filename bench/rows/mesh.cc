// The mesh in this process, on sha256d of 64 bytes.
#include "bench/baselines/cpu.h"
#include "bench/baselines/gpu.h"
#include "bench/drivers/in_process.h"
#include "bench/rows/rows.h"

namespace hashmesh::bench {
namespace {

// What the client library keeps in flight through shared memory: eight batches of 16 MiB.
MeshLoad BulkLoad(device::Device device) {
  return {.device = device, .batch_messages = size_t{1} << 18, .shared_batches = 8};
}

}  // namespace

Result MeshBulk(const Settings& settings) {
  const Workload workload = Sha256dOf64Bytes(settings.Shrunk(kBulkMessages));
  Result result = TimeMesh(settings, workload, BulkLoad(device::Device::kCuda));
  result.baseline = result.ceiling = TimeBareKernel(settings, workload);
  return result;
}

Result MeshSmall(const Settings& settings) {
  constexpr size_t kStreams = 4;
  const Workload workload = Sha256dOf64Bytes(settings.Shrunk(kBulkMessages / 16));
  Result result = TimeMesh(settings, workload, {.streams = kStreams, .batch_messages = kSmallBatchMessages});
  result.baseline = TimeLaunchForEachBatch(settings, workload, kStreams);
  result.ceiling = TimeBareKernel(settings, Sha256dOf64Bytes(settings.Shrunk(kBulkMessages / 4)));
  return result;
}

Result MeshLatency(const Settings& settings) {
  const Workload workload = Sha256dOf64Bytes(kSmallBatchMessages);
  Result result = TimeMeshRoundTrip(settings, workload);
  result.baseline = TimeLaunchRoundTrip(settings, workload, Route::kCopies);
  result.others = {TimeLaunchRoundTrip(settings, workload, Route::kPinned)};
  return result;
}

Result CpuBulk(const Settings& settings) {
  Workload workload = InMegaMessages(kSha256d, Messages(settings.Shrunk(kBulkMessages), 64));
  const Rival openssl = TimeAndExpect(settings, OpenSsl(), workload);
  Result result = TimeMesh(settings, workload, BulkLoad(device::Device::kCpu));
  result.baseline = openssl;
  result.ceiling = TimeAndCheck(settings, MultiBuffer(), workload);
  return result;
}

}  // namespace hashmesh::bench
