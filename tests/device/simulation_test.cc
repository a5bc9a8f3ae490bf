// Seeded random writes, stalls and cancels, on several threads, against a model: each answer is the oracle's,
// in order, once. A stream is driven by its listener, so a lost wake-up shows as a hang.
#include <condition_variable>
#include <mutex>
#include <random>

#include "tests/device/engine_fixture.h"

namespace hashmesh::test {
namespace {

class Doorbell : public device::Listener {
 public:
  void OnProgress() override {
    const std::scoped_lock lock(mutex_);
    rung_ = true;
    changed_.notify_one();
  }

  bool Wait() {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::minutes(1), [&] { return std::exchange(rung_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

class Simulation : public EngineTest {
 protected:
  void RunOneCall(uint64_t seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const auto below = [&](uint64_t limit) { return random() % limit; };
    std::vector<device::HashSpec> hashes(below(4) == 0 ? 2 : 1);
    for (device::HashSpec& hash : hashes) hash = kEveryHash[below(std::size(kEveryHash))];
    const auto doorbell = std::make_shared<Doorbell>();
    const auto stream = engine_->Open({hashes.begin(), hashes.end()}, doorbell).value();

    Messages expected;
    std::string unfinished_message;
    Collector collector;
    for (uint64_t steps = below(60); steps != 0; --steps) {
      if (below(2) == 0 && stream->HasRoom()) {
        const size_t longest = size_t{1} << below(18);
        Messages messages = RandomMessages(below(std::min<size_t>(1500, 300'000 / longest)),
                                           below(2) * longest, longest, random());
        const bool continues = !messages.empty() && below(5) == 0;
        stream->Submit(MakePiece(messages, continues));
        if (!messages.empty()) messages.front().insert(0, std::exchange(unfinished_message, {}));
        if (continues) {
          unfinished_message = messages.back();
          messages.pop_back();
        }
        for (const device::HashSpec& hash : hashes) messages = Split(Digests(hash, messages), 32);
        expected.push_back(Join(messages));
      }
      stream->Advance();
      if (below(3) == 0) collector.TakeOne(*stream);
    }

    const bool cancel = below(3) == 0;
    if (cancel) stream->Cancel();
    for (bool took = true; took || !stream->Idle();) {
      if (!took && stream->Watch()) {
        ASSERT_TRUE(doorbell->Wait());
      }
      stream->Advance();
      took = collector.TakeOne(*stream);
    }
    if (cancel) expected.resize(std::min(expected.size(), collector.answers.size()));
    EXPECT_TRUE(collector.answers == expected);
  }
};
HASHMESH_TEST_BACK_ENDS(Simulation);

TEST_P(Simulation, AgreesWithTheModel) {
  uint64_t first_seed = 0;
  // With the smaller pipes, many batches find the arena full too.
  for (const size_t pipe_bytes : {1000, 10'000, 30'000}) {
    RestartWithPipesOf(pipe_bytes);
    std::vector<std::jthread> clients;
    clients.reserve(6);
    for (uint64_t client = 0; client < 6; ++client) {
      clients.emplace_back([this, seed = first_seed += 1000] {
        for (uint64_t call = 0; call < 15 && !HasFailure(); ++call) RunOneCall(seed + call);
      });
    }
    clients.clear();
    EXPECT_TRUE(Eventually([&] { return HoldsNothing(engine_->ReadStats()); }));
    const device::NodeStats nodes = NodeTotals(engine_->ReadStats());
    EXPECT_GT(nodes.stalls, 0);
    EXPECT_GT(nodes.carried, 0);
  }
}

}  // namespace
}  // namespace hashmesh::test
