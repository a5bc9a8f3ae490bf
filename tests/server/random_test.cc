// Seeded random pipelines, groups, batches and clients, against the model. A failure names its seed.
#include <algorithm>
#include <random>

#include "tests/server/pipeline_fixture.h"

namespace hashmesh::test {
namespace {

constexpr size_t kRegionBytes = size_t{32} << 20;

// A random call. It overwrites the region.
class Scenario {
 public:
  Scenario(uint64_t seed, const Region& region) : random_(seed), region_(region) {
    ChooseStages();
    ChooseGroups();
    ChooseProofs();
    Cut();
  }

  uint64_t Under(uint64_t bound) { return random_() % bound; }

  v1::HashRequest pipeline;
  Groups groups;
  Batches requests;
  bool end_closes_group = false;

 private:
  bool OneIn(uint64_t chances) { return Under(chances) == 0; }
  // Small numbers are as likely as large ones.
  uint64_t Scale(int bits) { return Under(uint64_t{2} << Under(bits)); }

  std::string AnyStage(bool first) {
    const auto order = static_cast<v1::ByteOrder>(1 + Under(2));
    switch (first && OneIn(2) ? 0 : Under(4)) {
      case 0: {
        const std::string algorithm = std::to_string(1 + Under(5));
        const std::string iterations = std::to_string(Under(3));
        return "hash { algorithm: " + algorithm + " iterations: " + iterations +
               (first && OneIn(2) ? " emit: true }" : " }");
      }
      case 1:
        return Below(RandomBytes(32, random_()), order);
      case 2:
        return Smallest(1 + Scale(10), order);
      default:
        return kSort;
    }
  }

  std::string AnyTree(bool first) {
    const std::string& scheme = kSchemes[Under(4)];
    if (scheme != "SSZ")
      return Merkle(scheme, first && OneIn(2) ? "leaves: LEAVES_DATA" : "leaves: LEAVES_HASHES");
    std::string options = OneIn(2) ? "leaves: LEAVES_HASHES" : "leaves: LEAVES_HASHES mix_in_length: true";
    if (OneIn(2)) options += " depth: " + std::to_string(10 + Under(8));
    return Merkle(scheme, options);
  }

  void ChooseStages() {
    std::vector<std::string> stages;
    for (uint64_t left = OneIn(20) ? 7 : Under(4); left != 0; --left)
      stages.push_back(AnyStage(stages.empty()));
    if (stages.empty() || OneIn(3)) stages.push_back(AnyTree(stages.empty()));
    pipeline = Pipeline(stages);
    takes_digests_ = !pipeline.pipeline(0).has_hash() &&
                     pipeline.pipeline(0).merkle().leaves() != v1::MerkleStage::LEAVES_DATA;
  }

  void ChooseGroups() {
    const int bits = 1 + static_cast<int>(Under(14));
    const size_t least = OneIn(3) ? 0 : 1;
    const size_t smallest = takes_digests_ ? 32 : Scale(7);
    const size_t largest = takes_digests_ || OneIn(2) ? smallest : smallest + Scale(8);
    const bool repeats = OneIn(3);
    groups.resize(1 + Scale(std::min(15 - bits, 10)));
    for (Messages& group : groups) {
      const size_t count = least + Scale(bits);
      group = RandomMessages(count, smallest, largest, random_());
      for (size_t i = 1; repeats && i < count; ++i) {
        if (OneIn(4)) group[i] = group[i - 1 - Scale(6) % i];
      }
      if (!takes_digests_ && count != 0 && OneIn(50)) group.back() = RandomBytes(Scale(17), count);
      messages_.insert(messages_.end(), group.begin(), group.end());
      if (HasGroups(pipeline)) ends_.push_back(messages_.size());
    }
    end_closes_group = !ends_.empty() && (!groups.back().empty() || groups.size() == 1) && OneIn(2);
    if (end_closes_group) ends_.pop_back();
  }

  void ChooseProofs() {
    v1::Stage& last = *pipeline.mutable_pipeline()->rbegin();
    if (!last.has_merkle() || OneIn(3)) return;
    last.mutable_merkle()->set_prove_all(true);
    if (OneIn(3) && messages_.size() < 5000) return;
    v1::HashRequest before_tree = pipeline;
    *before_tree.mutable_pipeline()->rbegin() = Pipeline({kSort}).pipeline(0);
    const v1::HashResponse leaves = Model(before_tree, groups).results;
    last.mutable_merkle()->set_prove_all(false);
    for (uint64_t left = leaves.positions().empty() ? 0 : 1 + Scale(6); left != 0; --left) {
      last.mutable_merkle()->add_prove(leaves.positions(static_cast<int>(Under(leaves.positions_size()))));
    }
    if (OneIn(10)) last.mutable_merkle()->add_prove(Under(messages_.size() + 2));
  }

  void Cut() {
    size_t first = 0;
    size_t closed = 0;
    do {
      const size_t count =
          std::min(messages_.size() - first, OneIn(3) ? Scale(6) : Under(messages_.size() + 2));
      Messages batch(messages_.begin() + first, messages_.begin() + first + count);
      v1::HashRequest& request =
          requests.emplace_back(requests.empty() || OneIn(4) ? pipeline : v1::HashRequest());
      if (const size_t next = first + count; !takes_digests_ && next < messages_.size() && OneIn(3)) {
        batch.push_back(messages_[next].substr(0, Under(messages_[next].size() + 1)));
        messages_[next].erase(0, batch.back().size());
        request.set_last_message_continues(true);
      }
      const size_t group_start = closed == 0 ? 0 : ends_[closed - 1];
      // An end that falls between two batches may go with either.
      for (const size_t limit = first + count + Under(2); closed < ends_.size() && ends_[closed] < limit;
           ++closed) {
        request.add_group_ends(ends_[closed] - first);
      }
      first += count;
      SetMessages(batch, request);
      if (OneIn(2))
        SetOutputs((HasGroups(pipeline) ? first - group_start : count) + request.group_ends_size(), request);
    } while (first < messages_.size() || closed < ends_.size());
  }

  void SetMessages(const Messages& batch, v1::HashRequest& request) {
    if (OneIn(4)) {
      for (const std::string& message : batch) request.add_messages(message);
      return;
    }
    v1::Packed& packed = *request.mutable_packed();
    const std::string bytes = Join(batch);
    if (OneIn(2)) {
      packed.set_data(bytes);
    } else {
      *packed.mutable_shared() = region_.Put(Reserve(bytes.size(), 1), bytes);
    }
    std::vector<uint32_t> sizes;
    for (const std::string& message : batch) sizes.push_back(message.size());
    if (!bytes.empty() && std::ranges::adjacent_find(sizes, std::not_equal_to()) == sizes.end() && OneIn(2)) {
      packed.set_message_size(sizes[0]);
    } else if (OneIn(2)) {
      packed.mutable_sizes()->Add(sizes.begin(), sizes.end());
    } else {
      const std::string_view listed(reinterpret_cast<const char*>(sizes.data()), sizes.size() * 4);
      *packed.mutable_shared_sizes() = region_.Put(Reserve(listed.size(), 4), listed);
    }
  }

  void SetOutputs(size_t results, v1::HashRequest& request) {
    *request.mutable_output() = region_.At(Reserve(results * 32, 1), results * 32);
    if (!GivesPositions(pipeline) || OneIn(2)) return;
    *request.mutable_positions_output() = region_.At(Reserve(results * 8, 8), results * 8);
  }

  // Half of the spans are aligned well, and half no better than they must be.
  size_t Reserve(size_t size, size_t alignment) {
    const size_t offset = (used_bytes_ + 63) / 64 * 64 + (OneIn(2) ? 0 : Under(16) * alignment);
    used_bytes_ = offset + size;
    if (used_bytes_ > kRegionBytes) throw std::length_error("the scenario does not fit its region");
    return offset;
  }

  std::mt19937_64 random_;
  const Region& region_;
  size_t used_bytes_ = 0;
  bool takes_digests_ = false;
  Messages messages_;
  std::vector<size_t> ends_;
};

class RandomPipelines : public PipelineTest {
 protected:
  // Runs `play` for many seeds, on two clients at once.
  void ForSeeds(uint64_t first_seed, uint64_t count,
                const std::function<void(Scenario&, const Region&)>& play) {
    const auto client = [&](uint64_t seed) {
      const Region region = Ask(kRegionBytes);
      for (; seed < first_seed + (kSanitized ? count / 8 : count) && !HasFailure(); seed += 2) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        Scenario scenario(seed, region);
        play(scenario, region);
      }
    };
    const std::jthread other(client, first_seed + 1);
    client(first_seed);
  }
};
HASHMESH_TEST_BACK_ENDS(RandomPipelines);

TEST_P(RandomPipelines, AgreeWithTheModelHoweverTheyAreCut) {
  const std::function<bool(bool)> late = [&](bool written) {
    return written || Metric("hashmesh_flow_controlled_streams") != 0;
  };
  ForSeeds(0, 600, [&](Scenario& scenario, const Region& region) {
    const Expected expected = Model(scenario.pipeline, scenario.groups);
    const Outcome outcome =
        Call(scenario.requests, {.region = &region, .reads_once = scenario.Under(4) == 0 ? late : nullptr});
    ExpectOutcome(outcome, scenario.pipeline, expected);
    EXPECT_TRUE(expected.fails || outcome.answers == scenario.requests.size() + scenario.end_closes_group);
  });
}

TEST_P(RandomPipelines, AgreeWithTheModelOrSaySoWhenPinnedMemoryRunsOut) {
  options_.engine.arena_bytes = 256 << 10;
  Restart();
  ForSeeds(10'000, 200, [&](Scenario& scenario, const Region& region) {
    const Expected expected = Model(scenario.pipeline, scenario.groups);
    const Outcome outcome = Call(scenario.requests, {.region = &region});
    if (outcome.status.error_code() == grpc::RESOURCE_EXHAUSTED) {
      EXPECT_THAT(outcome.status, FailsWith(grpc::RESOURCE_EXHAUSTED, "memory is full"));
      EXPECT_TRUE(expected.results.digests().starts_with(outcome.results.digests()));
    } else {
      ExpectOutcome(outcome, scenario.pipeline, expected);
    }
  });
}

TEST_P(RandomPipelines, GiveOnlyRightResultsAndReturnEverythingWhereverTheyAreCancelled) {
  ForSeeds(20'000, 300, [&](Scenario& scenario, const Region& /*region*/) {
    // A cancelled call may write to its outputs for a while, and the next scenario reuses the region.
    for (v1::HashRequest& request : scenario.requests) {
      request.clear_output();
      request.clear_positions_output();
    }
    const Outcome outcome =
        Call(scenario.requests, {.cancels_after = scenario.Under(scenario.requests.size() + 1)});
    EXPECT_FALSE(outcome.status.ok());
    EXPECT_TRUE(
        Model(scenario.pipeline, scenario.groups).results.digests().starts_with(outcome.results.digests()));
  });
}

}  // namespace
}  // namespace hashmesh::test
