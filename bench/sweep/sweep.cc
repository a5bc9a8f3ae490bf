#include "bench/sweep/sweep.h"

#include <absl/strings/str_format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/sweep/measure.h"

namespace hashmesh::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostFailures = 8;
constexpr char kLegend[] =
    "Rates are in M msg/s. `cpu` is the best CPU code, and % is of the ceiling. `x10 R` is ten times the "
    "volume\n"
    "taking R times as long, and MiB what that added to the peak of the daemon's private memory.\n";

std::string AsLine(const Cell& cell, const Reading& reading) {
  return absl::StrFormat(
      "%-42s n=%-8d %9.4g %6.2f GB/s  cpu %9.4g  %-11s %9.4g %4.0f%%  x10 %5.1f %+5.0f MiB%s\n", cell.name,
      cell.count, reading.rate, reading.rate * cell.job.message_bytes * kMega / kGiga,
      reading.baselines.front().figure.value, reading.ceiling.name, reading.ceiling.figure.value,
      100 * reading.share_of_ceiling(), reading.time_ratio, reading.growth_bytes / (1 << 20),
      cell.capped ? " batch capped" : "");
}

Json AsObject(const Cell& cell, const Reading& reading) {
  Json json = {{"name", cell.name},
               {"stage", cell.job.stage},
               {"text", cell.job.text},
               {"awaited", cell.job.batch != 0},
               {"group", cell.job.group},
               {"link_distance", cell.job.link_distance},
               {"volume_ratio", kVolumeRatio},
               {"interface", NameOf(cell.interface)},
               {"message_bytes", cell.job.message_bytes},
               {"batch", cell.count},
               {"capped", cell.capped},
               {"unit", "M msg/s"},
               {"value", reading.rate},
               {"baseline", reading.baselines.front().figure.value},
               {"baseline_name", reading.baselines.front().name},
               {"ceiling", reading.ceiling.figure.value},
               {"ceiling_name", reading.ceiling.name},
               {"time_ratio", reading.time_ratio},
               {"growth_bytes", reading.growth_bytes}};
  for (const Rival& rival : reading.baselines) json["baselines"][rival.name] = rival.figure.value;
  return json;
}

// Prints cells, from this process or a job's. It keeps each one's share of its ceiling, in a file that
// outlives the job.
class Journal {
 public:
  explicit Journal(bool json) : json_(json) {}

  // With a JSON list on standard output, the lines go to standard error.
  std::ostream& lines() const { return json_ ? std::cerr : std::cout; }

  void Add(const std::string& line, const Json& object, double share) const {
    lines() << line << std::flush;
    if (json_) {
      std::cout << (Shares().empty() ? "[" : ",")
                << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n'
                << std::flush;
    }
    MustCall(write(shares_.fd(), &share, sizeof(share)), "write");
  }

  std::vector<double> Shares() const {
    const std::string bytes = shares_.Read();
    std::vector<double> shares(bytes.size() / sizeof(double));
    bytes.copy(reinterpret_cast<char*>(shares.data()), bytes.size());
    return shares;
  }

  void Close(const std::vector<Cell>& cells, double seconds) const {
    const std::vector<double> shares = Shares();
    if (json_) std::cout << (shares.empty() ? "[]\n" : "]\n");
    std::vector<std::pair<double, std::string>> low;
    for (size_t i = 0; i < shares.size(); ++i) {
      if (shares[i] < 0.5) low.emplace_back(shares[i], cells[i].name);
    }
    std::ranges::sort(low);
    lines() << absl::StrFormat(
        "\n%d of %d cells in %.0f s. Under half of their ceiling, the worst first: %d\n", shares.size(),
        cells.size(), seconds, low.size());
    for (const auto& [share, name] : low) lines() << absl::StrFormat("%6.2f%% %s\n", 100 * share, name);
  }

 private:
  bool json_;
  MemoryFile shares_;
};

}  // namespace

bool RunSweep(RunOptions options, const std::vector<std::string>& filters) {
  const std::vector<Cell> cells = PlanCells(options.settings, filters);
  if (cells.empty()) {
    std::cerr << "hashmesh-bench: no cell's name holds a --filter\n";
    return false;
  }
  if (!ChooseDevice(options)) return false;
  const Journal journal(options.json);
  journal.lines() << kLegend << std::flush;
  const double start = NowSeconds();
  size_t failures = 0;
  for (size_t done = 0; done < cells.size() && failures < kMostFailures; done = journal.Shares().size()) {
    const absl::StatusOr<std::string> ran =
        RunInFolders(options, /*on_disk=*/false, [&](const Settings& settings) {
          MeasureCells(
              settings, std::span(cells).subspan(done), [&](const Cell& cell, const Reading& reading) {
                journal.Add(AsLine(cell, reading), AsObject(cell, reading), reading.share_of_ceiling());
              });
          return std::string();
        });
    if (ran.ok()) break;
    failures = absl::IsCancelled(ran.status()) ? kMostFailures : failures + 1;
    const std::string& name = cells[std::min(journal.Shares().size(), cells.size() - 1)].name;
    const std::string why(ran.status().message());
    if (journal.Shares().size() == cells.size()) {
      journal.lines() << "FAILED after the last cell: " << why << '\n';
    } else {
      journal.Add(absl::StrFormat("%-42s FAILED: %s\n", name, why), {{"name", name}, {"error", why}}, 0);
    }
  }
  journal.Close(cells, NowSeconds() - start);
  return failures == 0;
}

}  // namespace hashmesh::bench
