// Streams against a real daemon, by each transport.
#include <future>
#include <numeric>
#include <optional>
#include <random>

#include "tests/client/client_fixture.h"

namespace hashmesh {
namespace {

using absl::StatusCode;

class ClientStream : public ClientTest {};

// Gives a stream random messages in every way there is, and notes what each should hash to.
class RandomWriter {
 public:
  RandomWriter(uint64_t seed, Stream& stream) : random_(seed), stream_(stream) {}

  absl::Status Step() {
    switch (Below(8)) {
      case 0:
        return stream_.Flush();
      case 1:
        return SendBatch(/*one_size=*/true);
      case 2:
        return SendBatch(/*one_size=*/false);
      case 3:
        return stream_.AddPart(Note(test::RandomBytes(Size(), random_()), /*ends=*/false));
      default:
        return Add();
    }
  }

  absl::Status Add() { return stream_.Add(Note(test::RandomBytes(Size(), random_()), /*ends=*/true)); }

  const std::vector<std::string>& messages() const { return messages_; }

 private:
  size_t Below(size_t bound) { return random_() % bound; }
  size_t Size() { return Below(size_t{1} << Below(19)); }

  std::string_view Note(std::string_view bytes, bool ends) {
    open_ += bytes;
    if (ends) messages_.push_back(std::exchange(open_, {}));
    return bytes;
  }

  absl::Status SendBatch(bool one_size) {
    const size_t largest = Size() + 1;
    std::vector<uint32_t> sizes(1 + Below(std::min<size_t>(400, 400'000 / largest)), largest);
    if (!one_size) std::ranges::generate(sizes, [&] { return Below(largest + 1); });
    const size_t offset = Below(16);
    const absl::StatusOr<Buffer> borrowed =
        stream_.Borrow(std::accumulate(sizes.begin(), sizes.end(), offset));
    if (!borrowed.ok()) return borrowed.status();
    const Buffer& buffer = *borrowed;
    std::ranges::copy(test::RandomBytes(buffer.size(), random_()), buffer.data());

    Batch batch{.data = buffer.view().substr(offset), .last_message_continues = Below(4) == 0};
    std::string_view rest = batch.data;
    for (size_t i = 0; i < sizes.size(); ++i) {
      rest.remove_prefix(
          Note(rest.substr(0, sizes[i]), i + 1 < sizes.size() || !batch.last_message_continues).size());
    }
    if (one_size) {
      batch.message_size = largest;
    } else {
      batch.sizes = sizes;
    }
    return stream_.Send(buffer, batch);
  }

  std::mt19937_64 random_;
  Stream& stream_;
  std::string open_;
  std::vector<std::string> messages_;
};

TEST_P(ClientStream, AnyMixOfCallsGivesEveryDigestInOrderByEveryTransport) {
  constexpr std::array<size_t, 4> kBatchBytes = {0, 3001, 70'000, 300'000};
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const auto algorithm = static_cast<v1::Algorithm>(1 + (seed % 5));
    Collector collector;
    Stream stream = Connect(kTransports[seed % 3])
                        .Open(HashPipeline(algorithm), collector.Handler(),
                              {.batch_bytes = kBatchBytes[seed % 4],
                               .batches_in_flight = seed % 7,
                               .max_wait = std::chrono::microseconds(100)});
    RandomWriter writer(seed, stream);
    for (int step = 0; step < 120; ++step) ASSERT_OK(writer.Step());
    ASSERT_OK(writer.Add());
    ASSERT_OK(stream.Finish());
    ASSERT_TRUE(collector.digests() == Expected(algorithm, writer.messages()));
  }
}

TEST_P(ClientStream, AddedMessagesSurviveARaceWithTheTimer) {
  std::vector<std::string> messages(400'000);
  for (size_t i = 0; i < messages.size(); ++i) messages[i] = std::to_string(i);
  const std::vector<Digest> expected = Expected(v1::ALGORITHM_SHA256, messages);
  for (const Transport transport : kTransports) {
    Collector collector;
    Stream stream = Connect(transport).Open(Sha256(), collector.Handler(), {.max_wait = {}});
    for (const std::string& message : messages) ASSERT_TRUE(stream.Add(message).ok());
    ASSERT_OK(stream.Finish());
    EXPECT_TRUE(collector.digests() == expected);
  }
}

TEST_P(ClientStream, ALoneMessageIsAnsweredWithNoFurtherCall) {
  Collector collector;
  Stream stream = Connect().Open(Sha256(), collector.Handler(), {.max_wait = std::chrono::microseconds(100)});
  std::vector<std::string> messages;
  while (messages.size() < 200) {
    ASSERT_OK(stream.Add(messages.emplace_back(std::to_string(messages.size()))));
    collector.WaitFor(messages.size());
    // After a flush the stream expects another, which then does not come.
    if (messages.size() % 3 == 0) {
      ASSERT_OK(stream.Flush());
    }
  }
  EXPECT_TRUE(collector.digests() == Expected(v1::ALGORITHM_SHA256, messages));
}

TEST_P(ClientStream, OneKeptBufferServesManyStreamsAtOnceAndOutlivesItsClient) {
  const std::string bytes = test::RandomBytes(64 * 150'000, 1);
  const std::vector<Digest> once = Expected(v1::ALGORITHM_SHA256, test::Split(bytes, 64));
  for (const Transport transport : kTransports) {
    std::optional<Client> client = Connect(transport);
    const Buffer buffer = Value(client->CreateBuffer(bytes.size()));
    EXPECT_EQ(buffer.shared(), transport != Transport::kSocket);
    std::ranges::copy(bytes, buffer.data());
    std::array<Collector, 2> collectors;
    // The second has answers too large for one response.
    std::array streams = {client->Open(Sha256(), collectors[0].Handler()),
                          client->Open(Sha256(), collectors[1].Handler(), {.batch_bytes = bytes.size()})};
    client.reset();
    for (int i = 0; i < 4; ++i)
      ASSERT_OK(streams[i % 2].Send(buffer, {.data = buffer.view(), .message_size = 64}));
    for (int i = 0; i < 2; ++i) {
      ASSERT_OK(streams[i].Finish());
      const std::vector<Digest> twice = collectors[i].digests();
      ASSERT_EQ(twice.size(), 2 * once.size());
      EXPECT_TRUE(std::ranges::equal(std::span(twice).first(once.size()), once));
      EXPECT_TRUE(std::ranges::equal(std::span(twice).last(once.size()), once));
    }
  }
}

TEST_P(ClientStream, AMalformedBatchIsRefusedAndLeavesTheStreamUsable) {
  Collector collector;
  Stream stream = Connect(Transport::kShared).Open(Sha256(), collector.Handler());
  const Buffer buffer = Value(stream.Borrow(10));
  const std::string_view data = buffer.view();
  const std::array<uint32_t, 3> wrapping = {UINT32_MAX, 1, 10};
  const std::vector<std::pair<Batch, std::string>> mistakes = {
      {{.data = "elsewhere", .message_size = 9}, "does not lie in its buffer"},
      {{.data = {data.data() + 1, 10}, .message_size = 10}, "does not lie in its buffer"},
      {{.data = data, .message_size = 3}, "not a multiple"},
      {{.data = data}, "add up to 0 bytes"},
      {{.data = data, .sizes = wrapping}, "add up to 4294967306 bytes"},
      {{.data = data, .message_size = 10, .sizes = wrapping}, "both"},
      {{.last_message_continues = true}, "no message"},
  };
  for (const auto& [batch, cause] : mistakes) {
    EXPECT_THAT(stream.Send(buffer, batch), Fails(StatusCode::kInvalidArgument, cause));
  }
  ASSERT_OK(stream.Add("abc"));
  ASSERT_OK(stream.Finish());
  EXPECT_EQ(collector.digests(), Expected(v1::ALGORITHM_SHA256, {"abc"}));
}

TEST_P(ClientStream, InputThatEndsInsideAMessageIsAnErrorAfterTheWholeOnesAreAnswered) {
  Collector collector;
  Stream stream = Connect().Open(Sha256(), collector.Handler());
  ASSERT_OK(stream.Add("whole"));
  ASSERT_OK(stream.AddPart("half"));
  EXPECT_THAT(stream.Finish(), Fails(StatusCode::kInvalidArgument, "inside a message"));
  EXPECT_EQ(collector.digests(), Expected(v1::ALGORITHM_SHA256, {"whole"}));
}

TEST_P(ClientStream, TheDaemonJudgesThePipelineEvenWithNoMessage) {
  EXPECT_THAT(Value(Connect().Hash(Sha256(), {})), testing::IsEmpty());
  EXPECT_THAT(Connect().Hash({}, {}).status(), Fails(StatusCode::kInvalidArgument, "pipeline"));
}

TEST_P(ClientStream, AHandlersErrorEndsTheStreamAndIsItsStatus) {
  int calls = 0;
  Stream stream = Connect().Open(Sha256(), [&](const Results&) {
    ++calls;
    return absl::AbortedError("disk full");
  });
  while (stream.Add("message").ok()) {
  }
  EXPECT_THAT(stream.Finish(), Fails(StatusCode::kAborted, "disk full"));
  EXPECT_EQ(calls, 1);
}

TEST_P(ClientStream, AFinishedStreamTakesNothingMore) {
  Collector collector;
  Stream stream = Connect().Open(Sha256(), collector.Handler());
  ASSERT_OK(stream.Add("a"));
  ASSERT_OK(stream.Finish());
  for (const absl::Status& status : {stream.Add("b"), stream.AddPart("b"), stream.Send({}, {}),
                                     stream.Borrow(1).status(), stream.Flush(), stream.Finish()}) {
    EXPECT_THAT(status, Fails(StatusCode::kFailedPrecondition, "finished"));
  }
}

TEST_P(ClientStream, AStreamCancelledAtAnyPointGaveOnlyRightDigests) {
  const std::array clients = {Connect(Transport::kSocket), Connect(Transport::kShared)};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Collector collector;
    Stream stream = clients[seed % 2].Open(Sha256(), collector.Handler(), {.batch_bytes = 100'000});
    RandomWriter writer(seed, stream);
    auto canceller = std::async(std::launch::async, [&] {
      collector.WaitFor(seed * 5);
      stream.Cancel();
    });
    while (writer.Step().ok()) {
    }
    canceller.get();
    EXPECT_THAT(stream.Finish(), Fails(StatusCode::kCancelled));
    const std::vector<Digest> digests = collector.digests();
    std::vector<Digest> expected = Expected(v1::ALGORITHM_SHA256, writer.messages());
    expected.resize(std::min(digests.size(), expected.size()));
    ASSERT_TRUE(digests == expected);
  }
}

HASHMESH_TEST_BACK_ENDS(ClientStream);

}  // namespace
}  // namespace hashmesh
