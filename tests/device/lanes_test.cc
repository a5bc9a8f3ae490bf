// The collectives, the sort and the priority queue, each against a plain loop.
#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "tests/device/lanes_probe_node.h"
#include "tests/support/back_ends.h"

namespace hashmesh::test {
namespace {

Record Fold(const Record* first, uint32_t count) {
  return std::accumulate(first + 1, first + count, *first, Compose{});
}

class Warp : public BackEndTest {
 protected:
  // Each seed has another number of valid lanes and items, and seed 95 has them all.
  void Probe(uint32_t seed, uint32_t capacity = 1) {
    std::mt19937_64 random(seed);
    for (Record& record : probe_.records) record = {random() | 1, {random(), random(), random(), random()}};
    for (uint32_t& key : probe_.keys) key = random();
    probe_.heads = random();
    probe_.heads &= random();
    for (size_t i = 0; i < std::size(kProbeGroups); ++i) {
      probe_.groups[i].valid_lanes = seed % kProbeGroups[i] + 1;
      probe_.groups[i].valid_items = seed % (kProbeGroups[i] * kProbeItems) + 1;
    }
    probe_.capacity = capacity;
    for (uint32_t i = 0; i < kQueueSteps; ++i) {
      // It fills up, churns, and then runs dry.
      const bool filling = i < kQueueSteps / 2 && random() % 16 != 0;
      const bool draining = i > kQueueSteps * 2 / 3 && random() % 16 != 0;
      probe_.steps[i] = filling    ? QueueStep::kInsert
                        : draining ? QueueStep::kPop
                                   : static_cast<QueueStep>(random() % 4);
      probe_.offered[i] = (random() >> 16 << 16) + i + 1;
    }
    if (GetParam() == device::Device::kCpu) return ProbeOnCpu(probe_);
    ASSERT_TRUE(ProbeOnGpu(probe_));
  }

  // Calls check(results, first lane, lanes) for each group of each width, for many inputs.
  void ForEachGroup(const std::function<void(const GroupProbe&, uint32_t, uint32_t)>& check) {
    for (uint32_t seed = 0; seed < 96 && !HasFailure(); ++seed) {
      Probe(seed);
      for (size_t i = 0; i < std::size(kProbeGroups); ++i) {
        SCOPED_TRACE("seed " + std::to_string(seed) + ", groups of " + std::to_string(kProbeGroups[i]));
        for (uint32_t first = 0; first < 32; first += kProbeGroups[i])
          check(probe_.groups[i], first, kProbeGroups[i]);
      }
    }
  }

  LanesProbe probe_{};
};
HASHMESH_TEST_BACK_ENDS(Warp);

TEST_P(Warp, ScansReducesAndBroadcastsWholeRecords) {
  ForEachGroup([&](const GroupProbe& got, uint32_t first, uint32_t lanes) {
    const Record* records = probe_.records + first;
    Record before = probe_.records[64];
    for (uint32_t i = 0; i < lanes; before = Compose{}(before, records[i++])) {
      EXPECT_TRUE(got.inclusive[first + i] == Fold(records, i + 1));
      EXPECT_TRUE(got.exclusive[first + i] == before);
      EXPECT_TRUE(got.reduced[first + i] == Fold(records, got.valid_lanes));
      EXPECT_TRUE(got.broadcast[first + i] == records[got.valid_lanes - 1]);
    }
    EXPECT_TRUE(got.batched[first] == Fold(records, got.valid_lanes));
    EXPECT_TRUE(got.batched[first + 1] == Fold(records + 32, got.valid_lanes));
    for (uint32_t head = 0, end = 1; head < lanes; head = end++) {
      while (end < lanes && (probe_.heads >> (first + end) & 1) == 0) ++end;
      EXPECT_TRUE(got.segmented[first + head] == Fold(records + head, end - head));
    }
  });
}

TEST_P(Warp, SortsKeysAndPairsStably) {
  ForEachGroup([&](const GroupProbe& got, uint32_t first, uint32_t /*lanes*/) {
    uint32_t next = first * kProbeItems;
    for (uint32_t rank = 0; rank < 16; ++rank) {
      for (uint32_t i = first * kProbeItems; i < first * kProbeItems + got.valid_items; ++i) {
        if (probe_.keys[i] >> 28 != rank) continue;
        EXPECT_EQ(got.sorted_keys[next], probe_.keys[i]);
        EXPECT_EQ(got.paired_keys[next], probe_.keys[i]);
        EXPECT_TRUE(got.paired_values[next++] == probe_.records[i]);
      }
    }
  });
}

TEST_P(Warp, KeepsAPriorityQueueOfAnyCapacity) {
  for (const uint32_t capacity : {1, 2, 31, 32, 33, 64, 100, 1023, 1024}) {
    Probe(capacity, capacity);
    std::set<uint64_t> model;
    for (uint32_t i = 0; i < kQueueSteps; ++i) {
      const QueueStep step = probe_.steps[i];
      const bool pops = !model.empty() && (step == QueueStep::kPop || step == QueueStep::kReplaceSmallest);
      ASSERT_EQ(probe_.popped[i], pops ? model.extract(model.begin()).value() : 0)
          << capacity << " at step " << i;
      if (step == QueueStep::kInsert || (pops && step == QueueStep::kReplaceSmallest))
        model.insert(probe_.offered[i]);
      if (model.size() > capacity) model.erase(std::prev(model.end()));
    }
  }
}

}  // namespace
}  // namespace hashmesh::test
