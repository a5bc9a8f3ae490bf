#include "bench/sweep/ceilings.h"

#include <absl/strings/str_cat.h>

#include "bench/baselines/gpu.h"
#include "bench/drivers/library.h"
#include "bench/drivers/socket_load.h"

namespace hashmesh::bench {
namespace {

// As the library cuts and spreads a socket stream.
constexpr size_t kRequestBytes = size_t{1} << 20;
constexpr size_t kConnections = 4;

Rival Rate(const std::string& name, double value) { return {name, {value, value, value}}; }

Rival Lower(const Rival& a, const Rival& b) { return a.figure.value < b.figure.value ? a : b; }

Workload EchoWorkload(const Rig& rig, size_t count, size_t message_bytes) {
  Workload workload = InMegaMessages(kSha256d, Messages::View(rig.pool.bytes().data(), count, message_bytes));
  Expect(OpenSsl(), workload);
  return workload;
}

}  // namespace

Ceilings::Ceilings(const Settings& settings)
    : settings_(settings),
      link_gigabytes_(settings.gpu ? TimeLinkReads(settings).figure.value : 0),
      echo_("echo"),
      channel_(ConnectChannel(echo_.address())) {}

Rival Ceilings::Of(const Rig& rig, const Cell& cell, size_t batches, const Rival& baseline) {
  const Rival carried = OfInterface(rig, cell, batches);
  return settings_.gpu ? carried : Lower(carried, Rate("cpu", baseline.figure.value));
}

Rival Ceilings::OfInterface(const Rig& rig, const Cell& cell, size_t batches) {
  const size_t count = cell.count;
  const size_t message_bytes = cell.job.message_bytes;
  if (cell.interface == Interface::kStream) return OfStream(rig, cell.job, count);
  if (cell.interface == Interface::kUnary) {
    return Rate("echo call", Once(absl::StrCat("unary ", count, " ", message_bytes), [&] {
                  return TimeUnaryEcho(settings_, channel_,
                                       Messages::View(rig.pool.bytes().data(), count, message_bytes));
                }));
  }
  if (cell.interface == Interface::kCommand) {
    const std::string file = InputFile(rig, cell.job, count, batches);
    const auto read = [&] { Process({"dd", "if=" + file, "of=/dev/null", "bs=256K", "status=none"}).Wait(); };
    const double files = Once(file, [&] { return TimePreparedPasses(settings_, 1, [] {}, read).value; });
    return Rate("file read", files * count * batches / kMega);
  }
  const Rival trip = Rate("echo trip", count * RoundTrips(rig, 1, sizeof(Digest)));
  // The link carries messages one way while it carries digests the other.
  const Rival link = Rate("link", link_gigabytes_ * kGiga / kMega / std::max(message_bytes, sizeof(Digest)));
  return settings_.gpu ? Lower(trip, link) : trip;
}

Rival Ceilings::OfStream(const Rig& rig, const Job& job, size_t count) {
  const size_t size_bytes = std::min(job.message_bytes, kRequestBytes);
  const size_t request_count = kRequestBytes / std::max(size_bytes, sizeof(Digest));
  if (job.batch != 0 && count <= request_count) return Rate("echo trip", RoundTrips(rig, count, size_bytes));
  const size_t connections = job.kind == Kind::kHash || job.kind == Kind::kBelow ? kConnections : 1;
  const double rate = Once(absl::StrCat("stream ", size_bytes, " ", connections), [&] {
    return TimeSocketLoad(settings_, echo_.address(), EchoWorkload(rig, request_count, size_bytes),
                          {connections})
        .total.value;
  });
  return Rate("echo stream", rate * size_bytes / job.message_bytes);
}

double Ceilings::RoundTrips(const Rig& rig, size_t count, size_t message_bytes) {
  return Once(absl::StrCat("trip ", count, " ", message_bytes), [&] {
    return count /
           TimeSocketRoundTrip(settings_, echo_.address(), EchoWorkload(rig, count, message_bytes), 0.5)
               .value;
  });
}

double Ceilings::Once(const std::string& key, absl::FunctionRef<double()> measure) {
  if (!known_.contains(key)) known_[key] = measure();
  return known_[key];
}

}  // namespace hashmesh::bench
