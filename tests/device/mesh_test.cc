// The rules of the mesh: residence, backpressure, carry, isolation, counters and distrust.
#include <atomic>
#include <cstring>

#include "tests/device/engine_fixture.h"

namespace hashmesh::test {
namespace {

using device::Batch;

constexpr device::HashSpec kEndlessChain{device::Algorithm::kSha256, 100'000'000};

// As a client in another process would: with no regard for what the nodes have read.
[[gnu::no_sanitize_thread, gnu::noinline]] void Overwrite(const device::Buffer& sizes, uint32_t size) {
  for (size_t i = 0; i < sizes.size / sizeof(size); ++i) sizes.As<volatile uint32_t>()[i] = size;
}

class Mesh : public EngineTest {
 protected:
  [[nodiscard]] device::NodeStats nodes() const { return NodeTotals(engine_->ReadStats()); }
  [[nodiscard]] device::DeviceStats main_device() const { return engine_->ReadStats().devices.front(); }

  // Submits the batch until the inbox stays full because the stream has stalled. Returns how many times.
  size_t Stall(device::Stream& stream, const Batch& batch) {
    const uint64_t stalls = nodes().stalls;
    size_t submitted = 0;
    EXPECT_TRUE(Eventually([&] {
      for (; stream.HasRoom(); ++submitted) stream.Submit(batch);
      return !stream.Advance() && nodes().stalls > stalls && Balances(engine_->ReadStats()) &&
             !stream.Advance() && !stream.HasRoom();
    }));
    return submitted;
  }

  device::Buffer ShareNew(size_t size, std::atomic<int>& live) {
    ++live;
    const auto free = [&live](uint8_t* pages) {
      std::free(pages);
      --live;
    };
    return engine_
        ->Share({static_cast<uint8_t*>(std::aligned_alloc(4096, device::DivideUp<size_t>(size, 4096) * 4096)),
                 free},
                size)
        .value();
  }
};
HASHMESH_TEST_BACK_ENDS(Mesh);

TEST_P(Mesh, StallsAndCarriesForAFullSinkAndLosesNothing) {
  RestartWithPipesOf(20'000);
  // Slow tiles, so that the sink still shows room when the ones without a cell arrive.
  const device::HashSpec hash{device::Algorithm::kSha256, 60};
  const Messages messages = RandomMessages(3000, 64, 64, 1);
  const auto stream = Open({hash});
  const Batch batch = MakeBatch(messages);
  const size_t batches = Stall(*stream, batch) + 1;
  stream->Submit(batch);

  const device::NodeStats stalled = nodes();
  EXPECT_EQ(stalled.stalls, 1);
  EXPECT_GT(stalled.carried, 0);
  EXPECT_EQ(stalled.in_carry, stalled.carried);
  EXPECT_LT(stalled.hashed, 1000);
  EXPECT_EQ(engine_->ReadStats().stages[0].accepted, batches * messages.size());

  Collector collector;
  collector.TakeUntil(*stream, batches);
  EXPECT_TRUE(collector.answers == Messages(batches, Digests(hash, messages)));
  EXPECT_TRUE(
      Eventually([&] { return nodes().hashed == batches * messages.size() && nodes().in_carry == 0; }));
}

TEST_P(Mesh, WrapsItsRingsThroughTinyPipes) {
  // More tiles than a ring has lines or the queue has cells, several times over, some of them all zeros.
  options_.max_streams = 1;
  RestartWithPipesOf(128);
  const Messages inputs[] = {RandomMessages(3, 0, 70, 2), {std::string(64, '\0')}, {}};
  const Batch batches[] = {MakeBatch(inputs[0]), MakeBatch(inputs[1]), MakeBatch(inputs[2])};
  const std::string digests[] = {Digests(kSha256, inputs[0]), Digests(kSha256, inputs[1]), ""};
  std::vector<Batch> sent;
  Messages expected;
  for (int i = 0; i < (GetParam() == device::Device::kCpu ? 6000 : 60'000); ++i) {
    sent.push_back(batches[i % 3]);
    expected.push_back(digests[i % 3]);
  }
  EXPECT_TRUE(Answers({kSha256}, sent) == expected);
}

TEST_P(Mesh, LetsAStreamRunBesideStalledOnesThatHoldAllItsMemory) {
  options_.arena_bytes = size_t{1} << 20;
  Restart();
  const Messages messages = RandomMessages(2000, 64, 64, 3);
  const std::string expected = Digests(kSha256d, messages);
  const Batch batch = MakeBatch(messages);
  std::vector<std::pair<std::unique_ptr<device::Stream>, size_t>> stalled;
  for (int i = 0; i < 7; ++i) {
    auto stream = Open({kSha256d});
    const size_t batches = Stall(*stream, batch);
    stalled.emplace_back(std::move(stream), batches);
  }
  std::vector<device::Buffer> rest;
  while (rest.emplace_back(engine_->Allocate(128)).place != device::Place::kHeap) {
  }

  EXPECT_TRUE(Answers({kSha256d}, {batch})[0] == expected);
  EXPECT_TRUE(Hash(kSha256d, messages) == expected) << "from the heap";
  EXPECT_TRUE(Answers({kSha256, kSha256}, {MakeBatch(messages)})[0] == expected)
      << "from the heap, through two stages";
  for (const auto& [stream, batches] : stalled) {
    Collector collector;
    collector.TakeUntil(*stream, batches);
    EXPECT_TRUE(collector.answers == Messages(batches, expected));
  }
}

TEST_P(Mesh, AnswersASmallCallWhileEndlessChainsFillEveryNodeAndThenCancelsThem) {
  std::atomic<int> live = 0;
  {
    const auto chains = Open({kEndlessChain});
    Batch batch = MakeBatch(RandomMessages(size_t{64} * engine_->nodes(), 32, 32, 4));
    batch.output = ShareNew(batch.data.size, live);  // The sink has no room for so many.
    chains->Submit(std::move(batch));
    chains->Advance();
    ASSERT_TRUE(Eventually([&] { return main_device().stages[0].busy_ns > 1'000'000; }));
    EXPECT_EQ(Hash(kSha256, {"abc"}), Digest(kSha256, "abc"));
  }
  EXPECT_TRUE(Eventually([&] { return HoldsNothing(engine_->ReadStats()) && live == 0; }));
  EXPECT_EQ(nodes().hashed, 1);
}

TEST_P(Mesh, ReturnsEverythingWhenAStalledStreamIsCancelled) {
  RestartWithPipesOf(20'000);
  for (int i = 0; i < 3; ++i) {
    const auto stream = Open({device::HashSpec{device::Algorithm::kSha256, 60}});
    Stall(*stream, MakeBatch(RandomMessages(3000, 64, 64, 5)));
  }
  EXPECT_TRUE(Eventually([&] { return HoldsNothing(engine_->ReadStats()); }));
  EXPECT_GT(engine_->ReadStats().stages[0].cancelled, 0);
  EXPECT_EQ(Hash(kSha256, {"abc"}), Digest(kSha256, "abc"));
}

TEST_P(Mesh, StaysResidentWhileBusyParksWhenIdleAndWakesAgain) {
  const auto endless = Open({kEndlessChain});
  endless->Submit(MakeBatch(RandomMessages(300, 32, 32, 6)));
  endless->Advance();
  for (int i = 0; i < 50; ++i) EXPECT_EQ(Hash(kSha256, {"abc"}), Digest(kSha256, "abc"));
  EXPECT_EQ(main_device().starts, 1);

  endless->Cancel();
  EXPECT_TRUE(Eventually([&] { return !main_device().resident; }));
  EXPECT_EQ(Hash(kSha256, {"def"}), Digest(kSha256, "def"));
  EXPECT_EQ(main_device().starts, 2);
}

TEST_P(Mesh, KeepsItsCarryWhileParked) {
  RestartWithPipesOf(20'000);
  const device::HashSpec hash{device::Algorithm::kSha256, 60};
  const Messages messages = RandomMessages(3000, 64, 64, 7);
  const auto stream = Open({hash});
  Stall(*stream, MakeBatch(messages));
  ASSERT_TRUE(Eventually([&] { return !main_device().resident; }));
  Collector collector;
  collector.TakeUntil(*stream, 1);
  EXPECT_TRUE(collector.answers == Messages{Digests(hash, messages)});
}

TEST_P(Mesh, PausesToFreeMemoryInTheMiddleOfWorkAndLosesNothing) {
  const device::HashSpec hash{device::Algorithm::kSha256, 300};
  const Messages messages = RandomMessages(300, 0, 3000, 8);
  const std::string expected = Digests(hash, messages);
  const Batch batch = MakeBatch(messages);
  std::atomic<int> live = 0;
  std::jthread freeing([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ShareNew(4096, live);
      EXPECT_TRUE(Eventually([&] { return live == 0; }));
    }
  });
  while (main_device().starts < 30 && !HasFailure())
    EXPECT_TRUE(Answers({hash}, {batch, batch}) == Messages(2, expected));
}

TEST_P(Mesh, WritesOnlyTheDigestsIntoACallersOutputAtAnyAlignment) {
  std::atomic<int> live = 0;
  {
    const device::Buffer memory = ShareNew(65'536, live);
    const Messages messages = RandomMessages(1001, 0, 100, 9);
    for (const size_t offset : {0, 1, 16, 40}) {
      for (const device::Pipeline& pipeline :
           {device::Pipeline{kSha256d}, device::Pipeline{kSha256, kSha256}}) {
        memset(memory.data.get(), 'x', memory.size);
        Batch batch = MakeBatch(messages);
        batch.output = memory.Slice(offset, 40'000);
        std::string expected(memory.size, 'x');
        expected.replace(offset, messages.size() * 32, Answers(pipeline, {batch})[0]);
        EXPECT_TRUE(expected.substr(offset, messages.size() * 32) == Digests(kSha256d, messages));
        EXPECT_TRUE(std::string_view(memory.As<char>(), memory.size) == expected);
      }
    }
  }
  EXPECT_TRUE(Eventually([&] { return live == 0; }));
}

TEST_P(Mesh, FailsABatchWhoseSizesDoNotAddUpAfterAnsweringThoseBefore) {
  const Messages messages = RandomMessages(500, 1, 100, 10);
  for (const device::HashSpec& hash : kEveryHash) {
    for (const uint32_t wrong_size : {0U, 200U, 70'000U, UINT32_MAX}) {
      const auto stream = Open({hash});
      Batch bad = MakeBatch(messages);
      bad.sizes.As<uint32_t>()[250] = wrong_size;
      for (const Batch& batch : {MakeBatch(messages), bad, MakeBatch(messages)}) stream->Submit(batch);
      Collector collector;
      collector.TakeUntil(*stream, 3);
      EXPECT_TRUE(absl::IsInvalidArgument(stream->status()));
      EXPECT_TRUE(collector.answers == Messages{Digests(hash, messages)});
    }
  }
}

TEST_P(Mesh, ChecksSizesThatChangeAfterTheHostHasReadThem) {
  RestartWithPipesOf(4096);
  const Messages messages = RandomMessages(4000, 1, 20, 11);
  for (const device::HashSpec& hash : kEveryHash) {
    const auto stream = Open({hash});
    const Batch batch = MakeBatch(messages);
    Stall(*stream, batch);
    Overwrite(batch.sizes, 1U << 31);
    Collector collector;
    collector.TakeUntil(*stream, 1);
    EXPECT_TRUE(absl::IsInvalidArgument(stream->status()));
    EXPECT_TRUE(Digests(hash, messages).starts_with(collector.unfinished));
  }
}

TEST_P(Mesh, RefusesOneStreamTooMany) {
  std::vector<std::unique_ptr<device::Stream>> streams(options_.max_streams);
  for (auto& stream : streams) stream = Open({kSha256});
  EXPECT_TRUE(absl::IsResourceExhausted(engine_->Open({kSha256}).status()));
  streams.pop_back();
  EXPECT_OK(engine_->Open({kSha256}));
}

}  // namespace
}  // namespace hashmesh::test
