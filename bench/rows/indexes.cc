// Indexes, through shared memory.
#include <atomic>
#include <cmath>
#include <numeric>

#include "bench/baselines/cpu.h"
#include "bench/baselines/disk.h"
#include "bench/baselines/gpu.h"
#include "bench/baselines/sharded_sets.h"
#include "bench/drivers/dedup.h"
#include "bench/rows/rows.h"

namespace hashmesh::bench {
namespace {

constexpr size_t kHeldKeys = 100'000'000;
constexpr size_t kSpanMessages = 250'000;
// What a durable index must write for a key: the key, its value and its replay tag.
constexpr size_t kLoggedBytes = 48;

std::string SetsName() { return "sharded Abseil sets on " + std::to_string(Cores()) + " cores"; }

// Has `fill(first, keys)` make batches of `count` keys on every core, and returns how many were new to
// `sets`.
size_t InsertAll(ShardedSets& sets, size_t count, absl::FunctionRef<void(size_t, std::span<Digest>)> fill) {
  std::atomic<size_t> added = 0;
  ParallelFor(Cores(), count, [&](size_t begin, size_t end) {
    std::vector<Digest> batch(ShardedSets::kBatchKeys);
    for (size_t first = begin; first < end; first += batch.size()) {
      const std::span keys = std::span(batch).first(std::min(batch.size(), end - first));
      fill(first, keys);
      added += sets.Insert(keys);
    }
  });
  NoteProgress();
  return added;
}

// It only counts the new records, and lets any of equal ones be the first.
Rival DedupOnCpu(const Settings& settings, const DedupPlan& plan, const Messages& messages) {
  const CpuHasher lanes = MultiBuffer();
  const auto hash = [&](size_t position, std::span<Digest> digests) {
    while (!digests.empty()) {
      const size_t offset = position % plan.span_messages;
      const size_t count = std::min(digests.size(), plan.span_messages - offset);
      const size_t first = plan.order[position / plan.span_messages] * plan.span_messages + offset;
      lanes.hash(kSha256d, Messages::View(messages[first].data(), count, messages.one_size()), 0, count,
                 digests.data());
      position += count;
      digests = digests.subspan(count);
    }
  };
  ShardedSets sets(plan.distinct());
  const auto pass = [&] {
    if (InsertAll(sets, plan.timed_messages(), hash) != plan.timed_spans * plan.span_messages)
      Fail("the baseline kept the wrong number of records");
  };
  return {lanes.name + " into " + SetsName(),
          TimePreparedPasses(settings, plan.timed_messages() / kMega, [&] { sets.Clear(); }, pass)};
}

// SplitMix64's step, which maps no two numbers to one.
uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// The index maps the key of each number under `held` to that number. Lookups draw from twice as many.
struct Numbers {
  size_t held;
  size_t lookups;

  static Digest Key(uint64_t n) {
    return std::bit_cast<Digest>(std::array{Mix(4 * n), Mix(4 * n + 1), Mix(4 * n + 2), Mix(4 * n + 3)});
  }
  uint64_t Sought(uint64_t lookup) const { return Mix(~(lookup % lookups)) % (2 * held); }
};

void WriteKeys(Digest* keys, size_t count, absl::FunctionRef<uint64_t(size_t)> number) {
  ParallelFor(Cores(), count, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) keys[i] = Numbers::Key(number(i));
  });
  NoteProgress();
}

void FillIndex(const Client& client, const std::string& name, const Numbers& numbers, const Buffer& buffer) {
  Must(client.CreateIndex(name, {.ephemeral = true}));
  IndexStream stream = Must(client.OpenIndex(name, [](const KeyResults& results) {
    if (std::ranges::count(results.found, 0) != std::ssize(results.found)) Fail("a new key was found");
    return absl::OkStatus();
  }));
  std::vector<uint64_t> values;
  for (size_t first = 0; first < numbers.held; first += values.size()) {
    values.resize(std::min(numbers.lookups, numbers.held - first));
    std::iota(values.begin(), values.end(), first);
    WriteKeys(reinterpret_cast<Digest*>(buffer.data()), values.size(), [&](size_t i) { return values[i]; });
    Must(stream.Send(
        buffer, {v1::OPERATION_INSERT, buffer.view().substr(0, values.size() * sizeof(Digest)), values}));
    Must(stream.Flush());
  }
  Must(stream.Finish());
}

// Checks every result of the first lap, which is not timed, and a sample of the rest.
Result FindInDaemon(const Settings& settings, const Numbers& numbers) {
  constexpr size_t kStride = 4093;
  DaemonProcess daemon(settings);
  const Client client = Must(Client::Connect({.server = daemon.address(), .transport = Transport::kShared}));
  const Buffer buffer = Must(client.CreateBuffer(numbers.lookups * sizeof(Digest)));
  FillIndex(client, "held", numbers, buffer);
  WriteKeys(reinterpret_cast<Digest*>(buffer.data()), numbers.lookups,
            [&](size_t i) { return numbers.Sought(i); });

  uint64_t next = 0;
  IndexStream stream = Must(client.OpenIndex("held", [&](const KeyResults& results) {
    for (; next < results.first_index + results.found.size(); next += next < numbers.lookups ? 1 : kStride) {
      const uint64_t number = numbers.Sought(next);
      const bool held = number < numbers.held;
      const size_t i = next - results.first_index;
      if (results.found[i] != (held ? 1 : 0) || results.values[i] != (held ? number : 0))
        Fail("lookup " + std::to_string(next) + " is wrong");
    }
    return absl::OkStatus();
  }));
  bool warm = false;
  Result result = daemon.Report(TimePasses(settings, kBulkLaps * numbers.lookups / kMega, [&] {
    for (size_t lap = 0; lap < kBulkLaps; ++lap)
      Must(stream.Send(buffer, {v1::OPERATION_FIND, buffer.view()}));
    Must(stream.Flush());
    if (!std::exchange(warm, true)) daemon.StartClock();
  }));
  Must(stream.Finish());
  result.bytes_per_key = static_cast<double>(Must(client.ListIndexes()).at(0).memory_bytes()) / numbers.held;
  return result;
}

// It only counts the hits, and has no values to fetch.
Rival FindOnCpu(const Settings& settings, const Numbers& numbers) {
  ShardedSets sets(numbers.held);
  InsertAll(sets, numbers.held, [](size_t first, std::span<Digest> keys) {
    for (Digest& key : keys) key = Numbers::Key(first++);
  });
  const Digests sought(numbers.lookups);
  WriteKeys(sought.span().data(), numbers.lookups, [&](size_t i) { return numbers.Sought(i); });
  size_t expected_hits = 0;
  for (size_t i = 0; i < numbers.lookups; ++i) expected_hits += numbers.Sought(i) < numbers.held;
  return {SetsName(), TimePasses(settings, numbers.lookups / kMega, [&] {
            std::atomic<size_t> hits = 0;
            ParallelFor(Cores(), numbers.lookups, [&](size_t begin, size_t end) {
              hits += sets.Count(sought.span().subspan(begin, end - begin));
            });
            if (hits != expected_hits) Fail("the baseline found the wrong number of keys");
          })};
}

double RateOf(const Rival& rival) { return rival.figure.value; }

}  // namespace

Result Dedup(const Settings& settings) {
  const DedupPlan plan(settings.Shrunk(kSpanMessages), kHeldKeys / kSpanMessages, /*repeats=*/true);
  DedupDriver driver(settings, plan);
  Result result = driver.Time(/*ephemeral=*/true);
  result.baseline = DedupOnCpu(settings, plan, driver.workload().messages);
  return result;
}

Result IndexFind(const Settings& settings) {
  const Numbers numbers{.held = settings.Shrunk(kHeldKeys), .lookups = settings.Shrunk(2 * kBulkMessages)};
  Result result = FindInDaemon(settings, numbers);
  result.baseline = FindOnCpu(settings, numbers);
  if (settings.gpu) result.ceiling = LinkCeiling(settings, sizeof(Digest));
  return result;
}

// A pass has as many keys as the disk takes in a figure's time. The baseline syncs as seldom as the daemon
// could: once for all that is in flight.
Result DedupDurable(const Settings& settings) {
  const size_t span_messages = settings.Shrunk(kSpanMessages);
  const size_t sync_bytes = DedupPlan::kInFlight * span_messages * kLoggedBytes;
  const double syncs = std::round(settings.figure_seconds / SyncedWriteSeconds(settings, sync_bytes));
  const DedupPlan plan(span_messages,
                       DedupPlan::kInFlight * static_cast<size_t>(std::clamp(syncs, 2.0, 16.0)),
                       /*repeats=*/false);
  const size_t logged_bytes = plan.timed_messages() * kLoggedBytes;
  std::vector<Rival> disk =
      TimeSyncedWrites(settings, logged_bytes, sync_bytes, plan.timed_messages() / kMega);

  DedupDriver driver(settings, plan);
  const Rival ephemeral{"an ephemeral index", driver.Time(/*ephemeral=*/true).value};
  Result result = driver.Time(/*ephemeral=*/false);
  result.bytes_per_key.reset();
  result.notes.push_back("a pass writes " + std::to_string(logged_bytes >> 20) + " MiB under " +
                         settings.disk.parent_path().string());
  result.others = disk;
  result.others.push_back(ephemeral);
  if (DiskIsMemory(settings)) {
    result.notes.emplace_back("no baseline: that folder is in memory; name one on a disk with --disk");
    return result;
  }
  result.baseline = std::ranges::min(std::ranges::max(disk, {}, RateOf), ephemeral, {}, RateOf);
  std::erase_if(result.others, [&](const Rival& rival) { return rival.name == result.baseline->name; });
  return result;
}

}  // namespace hashmesh::bench
