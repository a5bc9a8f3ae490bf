// Backpressure, many streams, and cancellation, over real connections.
#include <random>

#include "tests/server/flood.h"

namespace hashmesh::test {
namespace {

class Flow : public RpcTest {};
HASHMESH_TEST_BACK_ENDS(Flow);

TEST_P(Flow, StopsClientsThatDoNotReadInBoundedMemoryWhileAnotherGoesOn) {
  const size_t streams = kSanitized ? 4 : 64;
  const std::string bytes = RandomBytes(size_t{1} << 20, 1);
  const std::string digests = Digests(kSha256d, Split(bytes, 64));
  const v1::HashRequest request = PackedRequest(bytes);
  const auto stub = NewStub();
  const size_t before = ResidentBytes();
  std::vector<std::unique_ptr<Flood>> floods(streams);
  for (auto& flood : floods) flood = std::make_unique<Flood>(Open(*stub), request);

  EXPECT_TRUE(Eventually([&] {
    return Metric("hashmesh_flow_controlled_streams") == streams && NodeTotals(stats()).stalls >= streams &&
           !stats().devices.front().resident;
  }));
  const device::Stats stalled = stats();
  EXPECT_TRUE(Balances(stalled));
  EXPECT_GT(Metric("hashmesh_carried_total"), 0);
  EXPECT_GT(Metric("hashmesh_flow_controlled_seconds_total"), 0);
  EXPECT_GE(Metric("hashmesh_pipe_used_bytes{pipe=\"sink\"}"),
            Metric("hashmesh_pipe_capacity_bytes{pipe=\"sink\"}"));

  // On the same connection as the stalled ones.
  const auto beside = Open(*stub);
  for (int i = 0; i < 10; ++i) {
    beside->stream->Write(request);
    EXPECT_TRUE(beside->ReadAnswer() == digests);
  }
  beside->context.TryCancel();
  EXPECT_EQ(stats().stages[0].accepted, stalled.stages[0].accepted + 10 * digests.size() / 32);
  // The clients are in this process too, and each holds its request and a serialized copy.
  if (!kSanitized) {
    EXPECT_LT(ResidentBytes() - before - streams * 2 * bytes.size(), size_t{512} << 20);
  }

  for (const auto& flood : floods) flood->ExpectEveryAnswer(digests);
  EXPECT_TRUE(ComesToRest());
}

TEST_P(Flow, HoldsNoMemoryForTheFramingOfEmptyMessages) {
  v1::HashRequest request = Parse("pipeline { hash { algorithm: 1 iterations: 100000000 } }");
  for (int i = 0; i < 100'000; ++i) request.add_texts();
  const auto stub = NewStub();
  const auto call = Open(*stub);
  for (int i = 0; i < 20; ++i) call->stream->Write(request);
  ASSERT_TRUE(Eventually([&] { return stats().stages[0].accepted == 2'000'000; }));
  EXPECT_LT(stats().arena.used_bytes, size_t{2500} << 10) << "two sinks' worth";
  call->context.TryCancel();
}

TEST_P(Flow, KeepsAThousandStreamsOpenAtOnce) {
  const auto stub = NewStub();
  std::vector<std::unique_ptr<OpenCall>> calls(1000);
  for (auto& call : calls) call = Open(*stub);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < calls.size(); ++i)
      calls[i]->stream->Write(PackedRequest(RandomBytes(64, i + round)));
    for (size_t i = 0; i < calls.size(); ++i)
      ASSERT_EQ(calls[i]->ReadAnswer(), Digest(kSha256d, RandomBytes(64, i + round)));
    EXPECT_EQ(Metric("hashmesh_open_streams"), calls.size());
  }
  for (const auto& call : calls) call->stream->WritesDone();
  for (const auto& call : calls) EXPECT_TRUE(call->stream->Finish().ok());
  EXPECT_TRUE(ComesToRest());
}

TEST_P(Flow, ReturnsAllThatACallHeldWhereverItIsCancelledOrTimesOut) {
  const std::string bytes = RandomBytes(64 * 3000, 2);
  const std::string digests = Digests(kSha256d, Split(bytes, 64));
  const v1::HashRequest request = PackedRequest(bytes);
  const v1::HashRequest endless =
      Parse("pipeline { hash { algorithm: 1 iterations: 100000000 } } texts: 'a'");
  const auto abuse = [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto stub = NewStub();
    for (int i = 0; i < (kSanitized ? 60 : 500); ++i) {
      OpenCall call;
      const bool slow = random() % 8 == 0;
      call.context.set_deadline(std::chrono::system_clock::now() +
                                std::chrono::microseconds(random() % 10'000));
      if (v1::HashResponse response; random() % 4 == 0) {
        EXPECT_TRUE(!stub->Hash(&call.context, slow ? endless : request, &response).ok() ||
                    response.digests() == digests);
        continue;
      }
      call.stream = stub->HashStream(&call.context);
      const uint64_t writes = random() % 5;
      for (uint64_t j = 0; j < writes; ++j) call.stream->Write(slow ? endless : request);
      if (random() % 2 == 0) call.stream->WritesDone();
      for (uint64_t j = random() % (writes + 1); j != 0; --j)
        EXPECT_TRUE(call.ReadAnswer().value_or(digests) == digests);
      call.context.TryCancel();
      call.stream->Finish();
    }
  };
  {
    std::vector<std::jthread> clients;
    clients.reserve(4);
    for (uint64_t seed = 0; seed < 4; ++seed) clients.emplace_back(abuse, seed);
  }
  EXPECT_TRUE(ComesToRest());
  EXPECT_GT(Metric("hashmesh_calls_total{code=\"CANCELLED\""), 0);
  EXPECT_EQ(Metric("hashmesh_flow_controlled_streams"), 0);
  EXPECT_TRUE(Stream({request}).answers == Messages{digests});
}

}  // namespace
}  // namespace hashmesh::test
