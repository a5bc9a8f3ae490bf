#include "bench/sweep/plan.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace hashmesh::bench {
namespace {

constexpr size_t kMillion = 1'000'000;
constexpr size_t kLargestGroup = 10 * kMillion;
constexpr size_t kMessageSizes[] = {1, 33, 80, 1000, 70'000, 5 * kMillion};
constexpr size_t kBatches[] = {1, 7, 1000, kMillion};
constexpr size_t kChartedBatches[] = {1, 7, 32, 200, 1000, 4000, 16'000, 64'000, 250'000, kMillion};
// A bulk batch. Other interfaces than shared memory take an eighth.
constexpr size_t kBulkBytes = size_t{64} << 20;
constexpr size_t kBulkMessages = size_t{1} << 20;
// Their digests and positions fit a unary answer.
constexpr size_t kUnaryMessages = 65'536;
constexpr size_t kIndexLines = 32'768;

void AddHashJobs(std::vector<Job>& jobs) {
  for (const size_t batch : kChartedBatches)
    jobs.push_back({.stage = "sha256d", .message_bytes = 64, .batch = batch, .spec = kSha256d});
  const std::pair<const char*, HashSpec> hashes[] = {{"sha256", kSha256},
                                                     {"sha256d", kSha256d},
                                                     {"sha3-256", kSha3},
                                                     {"keccak256", kKeccak},
                                                     {"blake3", kBlake3}};
  for (const auto& [name, spec] : hashes) {
    for (const size_t size : kMessageSizes)
      jobs.push_back({.stage = name, .message_bytes = size, .spec = spec});
  }
  for (const size_t batch : {1, 1000, 64'000}) {
    jobs.push_back({.stage = "iterations",
                    .text = "sha256 iterations=100",
                    .batch = batch,
                    .spec = {kSha256.algorithm, 100}});
  }
  for (const size_t batch : kBatches) {
    const bool chain = batch != kMillion;
    jobs.push_back({.kind = Kind::kLinked,
                    .stage = chain ? "linked-chain" : "linked-wide",
                    .text = "sha256 linked",
                    .message_bytes = 80,
                    .batch = batch,
                    .spec = kSha256,
                    .link_distance = chain ? 1 : kUnaryMessages / 2});
  }
}

void AddGroupJobs(std::vector<Job>& jobs) {
  const std::pair<std::string, TreeScheme> schemes[] = {{"bitcoin", TreeScheme::kBitcoin},
                                                        {"rfc6962", TreeScheme::kRfc6962},
                                                        {"ssz", TreeScheme::kSsz},
                                                        {"openzeppelin", TreeScheme::kOpenZeppelin}};
  for (const size_t group : {size_t{1}, size_t{3}, kLargestGroup}) {
    jobs.push_back({.kind = Kind::kSmallest,
                    .stage = "smallest",
                    .text = absl::StrCat("smallest ", kSmallestKept),
                    .group = group});
    jobs.push_back({.kind = Kind::kSort, .stage = "sort", .group = group});
    for (const auto& [name, scheme] : schemes) {
      jobs.push_back({.kind = Kind::kMerkle,
                      .stage = "merkle-" + name,
                      .text = "merkle " + name + " leaves=hashes",
                      .group = group,
                      .scheme = scheme});
    }
  }
}

void AddFilterAndIndexJobs(std::vector<Job>& jobs) {
  const std::string below = absl::StrFormat("below %02x%s order=big", kBelowFirstByte, std::string(62, 'f'));
  const std::string dedup = absl::StrCat("dedup ", kDedupIndex, " mode=add");
  const std::pair<std::string, v1::Operation> operations[] = {{"insert", v1::OPERATION_INSERT},
                                                              {"find", v1::OPERATION_FIND},
                                                              {"update", v1::OPERATION_UPDATE},
                                                              {"remove", v1::OPERATION_REMOVE}};
  for (const size_t batch : kBatches) {
    jobs.push_back({.kind = Kind::kBelow, .stage = "below", .text = below, .batch = batch});
    jobs.push_back({.kind = Kind::kDedup, .stage = "dedup", .text = dedup, .batch = batch});
    for (const auto& [verb, operation] : operations) {
      jobs.push_back({.kind = Kind::kIndex,
                      .stage = "index-" + verb,
                      .text = verb,
                      .batch = batch,
                      .operation = operation});
    }
  }
}

size_t ShrunkIfLarge(const Settings& settings, size_t count) {
  return count > 1000 ? settings.Shrunk(count) : count;
}

size_t WantedCount(const Settings& settings, const Job& job, Interface interface) {
  if (job.batch != 0) return job.batch;
  const size_t bulk = std::min(kBulkMessages, kBulkBytes / job.message_bytes);
  const size_t group = std::max<size_t>(job.group, 1);
  return settings.Shrunk(bulk / (interface == Interface::kShared ? 1 : 8) / group) * group;
}

// 0 if the interface cannot run the job.
size_t MostCount(const Job& job, Interface interface) {
  const size_t group = std::max<size_t>(job.group, 1);
  if (interface == Interface::kUnary) return kUnaryMessages / group * group;
  if (interface == Interface::kCommand && job.kind == Kind::kLinked) return 0;
  return interface == Interface::kCommand && job.kind == Kind::kIndex ? kIndexLines : SIZE_MAX;
}

}  // namespace

std::vector<Cell> PlanCells(const Settings& settings, const std::vector<std::string>& filters) {
  std::vector<Job> jobs;
  AddHashJobs(jobs);
  AddFilterAndIndexJobs(jobs);
  AddGroupJobs(jobs);

  std::vector<Cell> cells;
  for (size_t number = 0; number < jobs.size(); ++number) {
    Job& job = jobs[number];
    const std::string size = job.group != 0   ? absl::StrCat("group=", job.group)
                             : job.batch != 0 ? absl::StrCat("batch=", job.batch)
                                              : absl::StrCat("bytes=", job.message_bytes);
    job.batch = ShrunkIfLarge(settings, job.batch);
    job.group = ShrunkIfLarge(settings, job.group);
    for (const Interface interface :
         {Interface::kUnary, Interface::kStream, Interface::kShared, Interface::kCommand}) {
      const std::string name = absl::StrCat(job.stage, "/", size, "/", NameOf(interface));
      const auto matches = [&](const std::string& filter) { return name.find(filter) != std::string::npos; };
      const size_t wanted = WantedCount(settings, job, interface);
      const size_t count = std::min(wanted, MostCount(job, interface));
      if (count == 0 || !(filters.empty() || std::ranges::any_of(filters, matches))) continue;
      cells.push_back({name, job, number, interface, count, WantedCount(settings, job, Interface::kShared),
                       count < wanted});
    }
  }
  return cells;
}

size_t PoolDigests(const Settings& settings) {
  // An index takes new keys in each batch.
  return std::max({settings.Shrunk(kLargestGroup), kVolumeRatio * settings.Shrunk(kMillion),
                   std::ranges::max(kMessageSizes) / sizeof(Digest)});
}

const char* NameOf(Interface interface) {
  constexpr const char* kNames[] = {"unary", "stream", "shared", "command"};
  return kNames[static_cast<size_t>(interface)];
}

}  // namespace hashmesh::bench
