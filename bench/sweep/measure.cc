#include "bench/sweep/measure.h"

#include <thread>

#include "bench/sweep/ceilings.h"
#include "server/transport.h"

namespace hashmesh::bench {
namespace {

std::unique_ptr<Driver> DriverFor(Rig& rig, const Cell& cell, const Reference& reference) {
  if (cell.interface == Interface::kUnary) return UnaryDriver(rig, cell.job, reference, cell.count);
  if (cell.interface == Interface::kCommand) return CommandDriver(rig, cell.job, reference, cell.count);
  return StreamDriver(rig, cell.job, reference, cell.count, cell.interface == Interface::kShared);
}

struct Volume {
  size_t batches;
  double seconds;
};

// About a tenth of a figure's time, or one batch. The command starts cold each time, so it needs no warm-up.
Volume TimeSmallVolume(const Settings& settings, const Cell& cell, Driver& driver) {
  const double first = driver.Run(1);
  if (cell.interface == Interface::kCommand) return {1, first};
  const double warm = driver.Run(1);
  if (warm > settings.figure_seconds / 4) return {1, warm};
  const size_t batches = std::max<size_t>(
      std::min<size_t>(settings.figure_seconds / kVolumeRatio / warm, driver.most_batches() / kVolumeRatio),
      1);
  std::array<double, 3> seconds{};
  for (double& each : seconds) each = driver.Run(batches);
  std::ranges::sort(seconds);
  return {batches, seconds[1]};
}

// The most private memory that the daemon held while `work` ran. The kernel's own peak would count the
// client's regions too.
double PeakBytes(const Rig& rig, absl::FunctionRef<void()> work) {
  double peak = 0;
  std::jthread sampler([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(2)))
      peak = std::max(peak, rig.daemon.resident_bytes());
  });
  work();
  sampler = {};
  return std::max(peak, rig.daemon.resident_bytes());
}

Reading Measure(Rig& rig, Ceilings& ceilings, const Cell& cell, const Reference& reference) {
  std::unique_ptr<Driver> driver = DriverFor(rig, cell, reference);
  Volume small{};
  const double small_bytes = PeakBytes(rig, [&] { small = TimeSmallVolume(rig.settings, cell, *driver); });
  const size_t batches = kVolumeRatio * small.batches;
  double seconds = 0;
  const double large_bytes = PeakBytes(rig, [&] { seconds = driver->Run(batches); });
  Reading reading{.rate = batches * cell.count / kMega / seconds,
                  .time_ratio = seconds / small.seconds,
                  .growth_bytes = large_bytes - small_bytes,
                  .baselines = reference.rivals};
  driver.reset();
  reading.ceiling = ceilings.Of(rig, cell, batches, reading.baselines.front());
  return reading;
}

}  // namespace

void MeasureCells(const Settings& settings, std::span<const Cell> cells,
                  absl::FunctionRef<void(const Cell&, const Reading&)> report) {
  server::TuneProcessForGrpc();
  Ceilings ceilings(settings);
  Rig rig(settings);
  Settings brief = settings;
  brief.figure_seconds /= 4;
  Reference reference;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Cell& cell = cells[i];
    if (i == 0 || cell.job_number != cells[i - 1].job_number) {
      reference = MakeReference(
          brief, cell.job, Messages::View(rig.pool.bytes().data(), cell.most_count, cell.job.message_bytes));
    }
    report(cell, Measure(rig, ceilings, cell, reference));
  }
}

}  // namespace hashmesh::bench
