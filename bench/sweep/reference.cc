#include "bench/sweep/reference.h"

#include <atomic>

#include "bench/baselines/graph.h"
#include "bench/baselines/sharded_sets.h"

namespace hashmesh::bench {
namespace {

// Work of fewer bytes is done before threads could start.
constexpr size_t kThreadedBytes = size_t{1} << 20;

class Maker {
 public:
  Maker(const Settings& settings, const Job& job, const Messages& messages)
      : settings_(settings),
        job_(job),
        messages_(messages),
        count_(messages.count()),
        threads_(count_ * std::max<size_t>(job.message_bytes, 64) * job.spec.rounds < kThreadedBytes
                     ? 1
                     : std::min(Cores(), count_)) {}

  Reference Make() && {
    switch (job_.kind) {
      case Kind::kHash:
        Hash();
        break;
      case Kind::kLinked:
        Link();
        break;
      case Kind::kBelow:
        Filter();
        break;
      case Kind::kSmallest:
      case Kind::kSort:
        Rank();
        break;
      case Kind::kMerkle:
        Climb();
        break;
      case Kind::kDedup:
      case Kind::kIndex:
        UseSets();
    }
    std::ranges::sort(made_.rivals, std::greater(), [](const Rival& rival) { return rival.figure.value; });
    return std::move(made_);
  }

 private:
  // A pass that outlasts the figure is its only sample.
  void Time(
      const std::string& name, size_t threads, absl::FunctionRef<void()> pass,
      absl::FunctionRef<void()> prepare = [] {}) {
    const double start = NowSeconds();
    pass();
    const double seconds = NowSeconds() - start;
    NoteProgress();
    const double work = count_ / kMega;
    made_.rivals.push_back(
        {OnCores(name, threads), seconds > settings_.figure_seconds
                                     ? Figure{work / seconds, work / seconds, work / seconds}
                                     : TimePreparedPasses(settings_, work, prepare, pass)});
  }

  void HashWith(const CpuHasher& hasher, size_t threads) {
    std::vector<Digest> digests(count_);
    Time(hasher.name, threads, [&] {
      RunPhases(threads, {{threads, [&](size_t task) {
                             hasher.hash(job_.spec, messages_, task * count_ / threads,
                                         (task + 1) * count_ / threads, digests.data());
                           }}});
    });
    if (made_.records.digests.empty()) {
      made_.records.digests = std::move(digests);
    } else if (made_.records.digests != digests) {
      Fail("two CPU hashers disagree");
    }
  }

  void Hash() {
    const bool in_openssl = job_.spec.algorithm == kSha256.algorithm || job_.spec == kSha3;
    HashWith(in_openssl ? OpenSsl() : Serial(), threads_);
    if (job_.spec == kSha3) HashWith(Serial(), threads_);
    if (job_.spec == kBlake3 && job_.message_bytes > 4096) return HashWith(Subtrees(), threads_);
    if (job_.message_bytes <= 1 << 17) HashWith(MultiBuffer(), threads_);
    if (job_.spec == kSha256d && job_.batch != 0 && threads_ > 1 && count_ < 100'000) HashWith(OpenSsl(), 1);
  }

  void Link() {
    constexpr size_t kTaskNodes = 512;
    const size_t distance = job_.link_distance;
    GraphWorkload graph{InMegaMessages(job_.spec, messages_), std::vector<uint32_t>(count_)};
    for (size_t node = distance; node < count_; ++node) {
      graph.counts[node] = 1;
      graph.children.push_back(node - distance);
      graph.offsets.push_back(4);
    }
    const GraphHasher hasher(graph);
    if (distance < kTaskNodes) {
      Time("OpenSSL", 1, [&] { hasher.Hash(0, count_); });
    } else {
      const std::vector<Phase> levels = hasher.Levels(distance, kTaskNodes);
      Time("OpenSSL level by level", threads_, [&] { RunPhases(threads_, levels); });
    }
    made_.records.digests.assign(graph.nodes.expected.span().begin(), graph.nodes.expected.span().end());
    made_.counts = graph.counts;
    made_.children = graph.children;
    made_.offsets = graph.offsets;
  }

  // Each thread keeps its own list.
  void Filter() {
    const std::span<const Digest> digests = AsDigests(messages_);
    std::vector<Records> parts(threads_);
    const auto filter = [&](size_t task) {
      Records kept = std::move(parts[task]);
      kept.digests.clear();
      kept.positions.clear();
      for (size_t i = task * count_ / threads_, end = (task + 1) * count_ / threads_; i < end; ++i) {
        if (digests[i][0] > kBelowFirstByte) continue;
        kept.digests.push_back(digests[i]);
        kept.positions.push_back(i);
      }
      parts[task] = std::move(kept);
    };
    Time("a loop", threads_, [&] { RunPhases(threads_, {{threads_, filter}}); });
    for (const Records& part : parts) {
      std::ranges::copy(part.digests, std::back_inserter(made_.records.digests));
      std::ranges::copy(part.positions, std::back_inserter(made_.records.positions));
    }
  }

  void Rank() {
    if (job_.kind == Kind::kSmallest && job_.group > kSmallestKept) {
      if (job_.group != count_) Fail("the baseline of `smallest` takes one large group");
      const CpuHasher copy{
          "", [](const HashSpec& /*spec*/, const Messages& from, size_t begin, size_t end, Digest* to) {
            std::copy_n(&AsDigests(from)[begin], end - begin, to + begin);
          }};
      return Time("a heap", Cores(), [&] { made_.records = Smallest(copy, messages_, kSmallestKept); });
    }
    made_.records = {std::vector<Digest>(count_), std::vector<uint64_t>(count_)};
    Time("std::sort", threads_,
         [&] { SortGroups(threads_, AsDigests(messages_), job_.group, made_.records); });
  }

  void Climb() {
    const CpuHasher lanes = MultiBuffer();
    Forest forest(job_.scheme, AsDigests(messages_), job_.group);
    std::span<const Digest> roots;
    Time(lanes.name + " level by level", threads_, [&] { roots = forest.Roots(lanes, threads_); });
    made_.records.digests.assign(roots.begin(), roots.end());
  }

  // The sets have no values and no removal, so a lookup stands in for what needs a key to be there.
  void UseSets() {
    const std::span<const Digest> keys = AsDigests(messages_);
    const bool inserts = job_.kind == Kind::kDedup || job_.operation == v1::OPERATION_INSERT;
    ShardedSets sets(count_);
    const auto pass = [&](bool insert) {
      constexpr size_t kKeys = ShardedSets::kBatchKeys;
      std::atomic<size_t> done = 0;
      RunPhases(threads_, {{(count_ + kKeys - 1) / kKeys, [&](size_t task) {
                              const auto some =
                                  keys.subspan(task * kKeys, std::min(kKeys, count_ - task * kKeys));
                              done += insert ? sets.Insert(some) : sets.Count(some);
                            }}});
      if (done != count_) Fail("the baseline has the wrong number of keys");
    };
    if (inserts)
      return Time("inserts into Abseil sets", threads_, [&] { pass(true); }, [&] { sets.Clear(); });
    pass(true);
    Time("lookups in Abseil sets", threads_, [&] { pass(false); });
  }

  const Settings& settings_;
  const Job& job_;
  const Messages& messages_;
  const size_t count_;
  const size_t threads_;
  Reference made_;
};

}  // namespace

Reference MakeReference(const Settings& settings, const Job& job, const Messages& messages) {
  return Maker(settings, job, messages).Make();
}

}  // namespace hashmesh::bench
