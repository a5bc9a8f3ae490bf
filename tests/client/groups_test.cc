// Streams whose pipelines drop, reorder and combine, against a real daemon and the model, by each transport.
#include <random>

#include "tests/client/client_fixture.h"
#include "tests/support/model.h"

namespace hashmesh {
namespace {

using absl::StatusCode;
using Groups = std::vector<test::Messages>;

class ClientGroups : public ClientTest {};

std::string Bytes(std::span<const Digest> digests) {
  return {reinterpret_cast<const char*>(digests.data()), digests.size_bytes()};
}

// Adds a stream's results to `all`, which outlives it, as if they had come in one response.
ResultHandler MergeInto(v1::HashResponse& all) {
  return [&all](const Results& results) {
    EXPECT_EQ(results.first_index, all.count());
    EXPECT_EQ(results.first_group, all.group_ends_size());
    EXPECT_EQ(results.first_message * sizeof(Digest), all.message_digests().size());
    all.set_count(all.count() + results.digests.size());
    all.mutable_digests()->append(Bytes(results.digests));
    all.mutable_message_digests()->append(Bytes(results.message_digests));
    all.mutable_positions()->Add(results.positions.begin(), results.positions.end());
    all.mutable_mutated_groups()->Add(results.mutated_groups.begin(), results.mutated_groups.end());
    for (const uint32_t end : results.group_ends) all.add_group_ends(results.first_index + end);
    for (const Proof& proof : results.proofs) {
      v1::Proof& added = *all.add_proofs();
      added.set_position(proof.position);
      added.set_group(proof.group);
      added.set_leaf_index(proof.leaf_index);
      added.set_leaf_count(proof.leaf_count);
      added.set_leaf(Bytes({&proof.leaf, 1}));
      added.set_siblings(Bytes(proof.siblings));
    }
    return absl::OkStatus();
  };
}

void ExpectAsModel(const v1::HashResponse& all, const Pipeline& pipeline, const Groups& groups) {
  v1::HashRequest request;
  request.mutable_pipeline()->Add(pipeline.begin(), pipeline.end());
  const test::Expected expected = test::Model(request, groups);
  ASSERT_FALSE(expected.fails);
  EXPECT_EQ(test::Difference(all, expected.results), "");
}

// Gives a stream messages and group ends in every way there is, and notes the groups. It repeats some
// messages, for ties and mutated trees.
class RandomGrouper {
 public:
  RandomGrouper(uint64_t seed, const PipelineShape& shape, bool empty_groups, Stream& stream)
      : random_(seed), shape_(shape), empty_groups_(empty_groups), stream_(stream) {}

  absl::Status Step() {
    if (Below(8) == 0) return stream_.Flush();
    if (Below(2) == 0) return SendBatch();
    for (size_t count = Below(40); count > 0; --count) {
      if (absl::Status status = NoteEnd(8) ? stream_.EndGroup() : Add(); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  absl::Status Add() {
    const std::string_view message = NoteMessage();
    if (shape_.takes_digests || Below(4) != 0) return stream_.Add(message);
    stream_.AddPart(message.substr(0, message.size() / 2)).IgnoreError();
    return stream_.Add(message.substr(message.size() / 2));
  }

  // The last is the open one.
  Groups groups() const {
    return {groups_.begin(), groups_.end() - (groups_.size() > 1 && groups_.back().empty() ? 1 : 0)};
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  const std::string& NoteMessage() {
    const size_t size = shape_.takes_digests ? sizeof(Digest) : Below(Below(100) == 0 ? 5000 : 80);
    if (latest_.empty() || Below(20) != 0) latest_ = test::RandomBytes(size, random_());
    return groups_.back().emplace_back(latest_);
  }

  bool NoteEnd(size_t one_in) {
    if (!shape_.has_groups || Below(one_in) != 0 || (groups_.back().empty() && !empty_groups_)) return false;
    groups_.emplace_back();
    return true;
  }

  absl::Status SendBatch() {
    std::string bytes;
    std::vector<uint32_t> sizes;
    std::vector<uint64_t> ends;
    const size_t one_in = size_t{2} << Below(12);
    for (size_t count = Below(size_t{1} << Below(12)); count > 0; --count) {
      if (NoteEnd(one_in)) {
        ends.push_back(sizes.size());
      } else {
        bytes += NoteMessage();
        sizes.push_back(latest_.size());
      }
    }
    const Buffer buffer = Value(stream_.Borrow(bytes.size()));
    std::ranges::copy(bytes, buffer.data());
    return stream_.Send(buffer, {.data = buffer.view(), .sizes = sizes, .group_ends = ends});
  }

  std::mt19937_64 random_;
  const PipelineShape shape_;
  const bool empty_groups_;
  Stream& stream_;
  std::string latest_;
  Groups groups_{1};
};

TEST_P(ClientGroups, AnyMixOfCallsAgreesWithTheModelByEveryTransport) {
  const std::string below = "below 3" + std::string(63, 'f');
  // Whether it takes empty groups.
  const std::vector<std::pair<std::string, bool>> pipelines = {
      {"sha256d emit | " + below + " order=little", false},
      {below + " order=big | blake3", false},
      {"sha256 | smallest 150", true},
      {"sort", true},
      {"keccak256 emit | " + below + " order=big | sort", true},
      {"sha256d emit | merkle bitcoin prove=0", false},
      {"merkle rfc6962 leaves=data prove=all", true},
      {"smallest 5 order=little | merkle ssz depth=4 mix_in_length prove=all", true},
      {"keccak256 iterations=2 | sort | merkle openzeppelin prove=all", false},
  };
  constexpr std::array<size_t, 4> kBatchBytes = {0, 100, 3001, 20'000};
  uint64_t seed = 0;
  for (const auto& [text, empty_groups] : pipelines) {
    const Pipeline pipeline = Value(ParsePipeline(text));
    for (const Transport transport : kTransports) {
      SCOPED_TRACE(testing::Message() << text << ", seed " << ++seed);
      v1::HashResponse all;
      Stream stream = Connect(transport).Open(
          pipeline, MergeInto(all),
          {.batch_bytes = kBatchBytes[seed % 4], .max_wait = std::chrono::microseconds(100)});
      RandomGrouper grouper(seed, ShapeOf(pipeline), empty_groups, stream);
      ASSERT_OK(grouper.Add());
      for (int step = 0; step < 40; ++step) ASSERT_OK(grouper.Step());
      ASSERT_OK(stream.Finish());
      ExpectAsModel(all, pipeline, grouper.groups());
    }
  }
}

TEST_P(ClientGroups, AFilterThatSpreadsOverConnectionsKeepsTheStreamsPositions) {
  const Pipeline pipeline = Value(ParsePipeline("sha256 | below 7" + std::string(63, 'f') + " order=big"));
  const std::string bytes = test::RandomBytes(8 * 100'000, 1);
  for (const Transport transport : {Transport::kSocket, Transport::kShared}) {
    const Client client =
        Value(Client::Connect({.server = address(), .transport = transport, .connections = 3}));
    v1::HashResponse all;
    Stream stream = client.Open(pipeline, MergeInto(all), {.batch_bytes = 32'000});
    const Buffer buffer = Value(stream.Borrow(bytes.size()));
    std::ranges::copy(bytes, buffer.data());
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 8}));
    ASSERT_OK(stream.Flush());
    EXPECT_EQ(stats().streams > 1, transport == Transport::kSocket);
    ASSERT_OK(stream.Finish());
    ExpectAsModel(all, pipeline, {test::Split(bytes, 8)});
  }
}

TEST_P(ClientGroups, AGroupOfManyRequestsIsAnsweredInSharedMemoryIfTheQuotaAllows) {
  const Pipeline pipeline = Value(ParsePipeline("sort"));
  const std::string bytes = test::RandomBytes(sizeof(Digest) * 150'000, 2);
  constexpr size_t kQuotaBytes = 32 << 20;
  options_.limits.region_bytes = kQuotaBytes;
  Restart();
  constexpr size_t kMostBytes = kQuotaBytes - (8 << 20);
  for (const auto& [taken_bytes, requests] :
       {std::pair<size_t, size_t>{0, 30}, {kMostBytes, 30}, {kMostBytes, 3}}) {
    const Client client = Connect(Transport::kShared);
    const Buffer taken = Value(client.CreateBuffer(taken_bytes));
    const double sent_before = Metric("hashmesh_sent_bytes_total");
    v1::HashResponse all;
    Stream stream = client.Open(pipeline, MergeInto(all), {.batch_bytes = bytes.size() / requests});
    const Buffer buffer = Value(stream.Borrow(bytes.size()));
    std::ranges::copy(bytes, buffer.data());
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = sizeof(Digest)}));
    ASSERT_OK(stream.Finish());
    ExpectAsModel(all, pipeline, {test::Split(bytes, sizeof(Digest))});
    EXPECT_EQ(Metric("hashmesh_sent_bytes_total") - sent_before > bytes.size(), taken_bytes != 0);
  }
}

TEST_P(ClientGroups, GroupEndsSurviveARaceWithTheTimerAndMatchAGroupSize) {
  const Pipeline pipeline = Value(ParsePipeline("merkle rfc6962 leaves=data"));
  Groups groups(50'000, test::Messages(3));
  for (size_t i = 0; i < 3 * groups.size(); ++i) groups[i / 3][i % 3] = std::to_string(i);
  for (const uint64_t group_size : {0, 3}) {
    v1::HashResponse all;
    Stream stream = Connect().Open(pipeline, MergeInto(all), {.max_wait = {}, .group_size = group_size});
    for (const test::Messages& group : groups) {
      for (const std::string& message : group) ASSERT_TRUE(stream.Add(message).ok());
      ASSERT_TRUE(group_size != 0 || stream.EndGroup().ok());
    }
    ASSERT_OK(stream.Finish());
    ExpectAsModel(all, pipeline, groups);
  }
}

TEST_P(ClientGroups, ABatchOfManyGroupsIsCutAtThoseThatARequestTakes) {
  const Pipeline pipeline = Value(ParsePipeline("sort"));
  const std::string bytes = test::RandomBytes(sizeof(Digest) * 140'000, 3);
  Groups groups;
  std::vector<uint64_t> ends;
  for (const std::string& record : test::Split(bytes, sizeof(Digest))) {
    groups.push_back({record});
    ends.push_back(groups.size());
  }
  for (const uint64_t group_size : {0, 1}) {
    const double batches_before = Metric("hashmesh_batch_latency_seconds_count");
    v1::HashResponse all;
    Stream stream = Connect(Transport::kShared).Open(pipeline, MergeInto(all), {.group_size = group_size});
    const Buffer buffer = Value(stream.Borrow(bytes.size()));
    std::ranges::copy(bytes, buffer.data());
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view().substr(0, bytes.size()),
                                   .message_size = sizeof(Digest),
                                   .group_ends = std::span(ends).first(group_size == 0 ? ends.size() : 0)}));
    ASSERT_OK(stream.Finish());
    ExpectAsModel(all, pipeline, groups);
    EXPECT_EQ(Metric("hashmesh_batch_latency_seconds_count") - batches_before, 3);
  }
}

TEST_P(ClientGroups, AMessageCountsInTheGroupWhereItIsFinished) {
  const Pipeline pipeline = Value(ParsePipeline("merkle rfc6962 leaves=data"));
  v1::HashResponse all;
  Stream stream = Connect().Open(pipeline, MergeInto(all));
  ASSERT_OK(stream.Add("whole"));
  ASSERT_OK(stream.AddPart("half "));
  ASSERT_OK(stream.Flush());
  ASSERT_OK(stream.EndGroup());
  ASSERT_OK(stream.Flush());
  EXPECT_EQ(all.count(), 1);
  ASSERT_OK(stream.Add("and half"));
  ASSERT_OK(stream.Finish());
  ExpectAsModel(all, pipeline, {{"whole"}, {"half and half"}});
}

TEST_P(ClientGroups, ALoneGroupEndIsAnsweredWithNoFurtherCall) {
  Collector collector;
  Stream stream = Connect().Open(Value(ParsePipeline("merkle rfc6962 leaves=data")), collector.Handler());
  ASSERT_OK(stream.EndGroup());
  collector.WaitFor(1);
  ASSERT_OK(stream.Finish());
  EXPECT_EQ(collector.digests(), Expected(v1::ALGORITHM_SHA256, {""}));
}

TEST_P(ClientGroups, MisplacedGroupEndsAreRefusedAndLeaveTheStreamUsable) {
  const Pipeline sort = Value(ParsePipeline("sha256 | sort"));
  Collector collector;
  Stream stream = Connect().Open(sort, collector.Handler());
  const std::array<uint32_t, 2> sizes = {0, 0};
  const std::array<uint64_t, 2> ends = {2, 1};
  EXPECT_THAT(stream.Send({}, {.sizes = sizes, .group_ends = ends}),
              Fails(StatusCode::kInvalidArgument, "decrease"));
  EXPECT_THAT(
      stream.Send({},
                  {.sizes = sizes, .last_message_continues = true, .group_ends = std::span(ends).first(1)}),
      Fails(StatusCode::kInvalidArgument, "after 2 messages, but finishes only 1"));
  ASSERT_OK(stream.Add("abc"));
  ASSERT_OK(stream.Finish());
  EXPECT_EQ(collector.digests(), Expected(v1::ALGORITHM_SHA256, {"abc"}));

  EXPECT_THAT(Connect().Open(sort, {}, {.group_size = 2}).EndGroup(),
              Fails(StatusCode::kInvalidArgument, "group_size"));
  EXPECT_THAT(Connect().Open(Sha256(), {}).EndGroup(), Fails(StatusCode::kInvalidArgument, "has groups"));
  EXPECT_THAT(Connect().Open(Sha256(), {}, {.group_size = 2}).Finish(),
              Fails(StatusCode::kInvalidArgument, "has groups"));
}

TEST_P(ClientGroups, APositionToProveThatNeverBecomesALeafIsTheDaemonsError) {
  const std::array<std::string_view, 2> messages = {"a", "b"};
  for (const std::string text :
       {"merkle bitcoin leaves=data prove=2", "sha256 | smallest 1 | merkle ssz prove=0,1"}) {
    EXPECT_THAT(Connect().Hash(Value(ParsePipeline(text)), messages).status(),
                Fails(StatusCode::kInvalidArgument))
        << text;
  }
}

HASHMESH_TEST_BACK_ENDS(ClientGroups);

}  // namespace
}  // namespace hashmesh
