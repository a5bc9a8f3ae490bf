// The stages that filter and order, on awkward digests; and every stage at its limits and under backpressure.
#include "tests/server/pipeline_fixture.h"

namespace hashmesh::test {
namespace {

using ::testing::ElementsAre;

constexpr v1::ByteOrder kOrders[] = {v1::BYTE_ORDER_BIG_ENDIAN, v1::BYTE_ORDER_LITTLE_ENDIAN};

class Stages : public PipelineTest {
 protected:
  // One group of `count` digests, all from `block`.
  static Batches Repeat(const v1::HashRequest& pipeline, const v1::Span& block, uint64_t count) {
    Batches requests;
    for (uint64_t left = count * 32; left != 0;) {
      v1::Packed& packed = *requests.emplace_back(pipeline).mutable_packed();
      packed.set_message_size(32);
      *packed.mutable_shared() = block;
      packed.mutable_shared()->set_size(std::min(left, block.size()));
      left -= packed.shared().size();
    }
    return requests;
  }
};
HASHMESH_TEST_BACK_ENDS(Stages);

// Groups that defeat a sort which trusts its keys to be random.
Groups AwkwardGroups(size_t count) {
  const Messages random = RandomDigests(count, count);
  Groups groups = {
      random, random, Messages(count, std::string(32, '\0')), Messages(count, std::string(32, '\xff')), {}};
  std::ranges::sort(groups[1]);
  std::ranges::reverse(groups.emplace_back(groups[1]));
  for (const auto& [first, size] : {std::pair{0, 31}, {1, 31}, {0, 8}, {0, 20}, {4, 24}}) {
    for (std::string& digest : groups.emplace_back(random)) digest.replace(first, size, size, '\x80');
  }
  return groups;
}

TEST_P(Stages, BelowKeepsWhatIsAtOrUnderItsTargetInEitherByteOrder) {
  const std::string target(32, '\x80');
  Messages near = {target};
  for (int byte = 0; byte < 32; ++byte) {
    for (const char value : {'\x7f', '\x81'}) {
      near.push_back(target);
      near.back()[byte] = value;
    }
  }
  for (const v1::ByteOrder order : kOrders) {
    EXPECT_EQ(Check(Pipeline({Below(target, order)}), {near}).count(), 33);
    for (const std::string& other :
         {target, std::string(32, '\0'), std::string(32, '\xff'), '\x01' + RandomBytes(31, 1)}) {
      Check(Pipeline({Below(other, order)}), AwkwardGroups(3001));
    }
  }
  const Messages ends = {'\x01' + std::string(31, '\0'), std::string(31, '\0') + '\x01'};
  EXPECT_THAT(Check(Pipeline({Below(ends[1], v1::BYTE_ORDER_BIG_ENDIAN)}), {ends}).positions(),
              ElementsAre(1));
  EXPECT_THAT(Check(Pipeline({Below(ends[1], v1::BYTE_ORDER_LITTLE_ENDIAN)}), {ends}).positions(),
              ElementsAre(0));
}

TEST_P(Stages, SmallestKeepsTheKSmallestWithTiesByPosition) {
  const Groups groups = AwkwardGroups(2100);
  for (const uint32_t k : {1, 2, 31, 32, 33, 64, 100, 255, 513, 1023, 1024}) {
    Groups around = groups;
    for (const size_t count : {k - 1, k, k + 1}) around.push_back(RandomDigests(count, k));
    for (const v1::ByteOrder order : kOrders) Check(Pipeline({Smallest(k, order)}), around);
  }
}

TEST_P(Stages, SmallestKeepsTheBestOfEachOfManySmallGroups) {
  Groups groups = AwkwardGroups(128);
  for (size_t i = 0; i < 300; ++i) groups.push_back(RandomDigests(i * i % 131, i));
  for (const uint32_t k : {1, 3, 33, 127}) {
    for (const v1::ByteOrder order : kOrders) Check(Pipeline({Smallest(k, order)}), groups);
  }
}

TEST_P(Stages, SmallestFindsTheBestOfLargeGroups) {
  const Groups groups = AwkwardGroups(kSanitized ? 9000 : 40'000);
  Check(Pipeline({Smallest(100, v1::BYTE_ORDER_LITTLE_ENDIAN)}), groups);
  Check(Pipeline({Smallest(1024)}), groups);
}

TEST_P(Stages, SortOrdersAwkwardDigestsWithTiesByPosition) {
  for (const size_t count : {1, 2, 31, 32, 33, 255, 256, 257, 1025, 9001})
    Check(Pipeline({kSort}), AwkwardGroups(count));
  Check(Pipeline({kSort}), {RandomDigests(65'535, 1), RandomDigests(65'536, 2), RandomDigests(65'537, 3)});
}

TEST_P(Stages, BreakTiesByPositionWhateverOrderTheRecordsArriveIn) {
  const Groups groups = AwkwardGroups(1500);
  Check(Pipeline({Smallest(1000, v1::BYTE_ORDER_LITTLE_ENDIAN), kSort, Smallest(700)}), groups);
  Check(Pipeline({kSort, "hash { algorithm: 1 }", Below(std::string(32, '\xc0')), kSort}), groups);
}

TEST_P(Stages, TakeAMillionTinyGroupsInOneRequest) {
  const uint32_t count = kSanitized ? 20'000 : 1'000'000;
  // The same few groups over and over, so that the model need not work through them all.
  Groups cycle;
  for (size_t i = 0; i < 125; ++i) cycle.push_back(RandomDigests(1 + i % 7 / 4 + i / 120, i));
  for (const std::string& stage : {Smallest(1), kSort, Merkle("BITCOIN"), Merkle("OPENZEPPELIN")}) {
    const v1::HashRequest once = WithGroups(Pipeline({stage}), cycle);
    const v1::HashResponse answer = Model(once, cycle).results;
    v1::HashRequest request = Pipeline({stage});
    request.mutable_packed()->set_message_size(32);
    Expected expected;
    v1::HashResponse& all = expected.results;
    for (uint32_t i = 0; i < count / cycle.size(); ++i) {
      const uint32_t first = i * once.packed().sizes_size();
      request.mutable_packed()->mutable_data()->append(once.packed().data());
      for (const uint32_t end : once.group_ends()) request.add_group_ends(first + end);
      for (const uint32_t end : answer.group_ends()) all.add_group_ends(all.count() + end);
      for (const uint64_t position : answer.positions()) all.add_positions(first + position);
      all.mutable_digests()->append(answer.digests());
      all.set_count(all.count() + answer.count());
    }
    ExpectOutcome(Call({request}), Pipeline({stage}), expected);
  }
}

TEST_P(Stages, SortTakesAsManyRecordsAsDescribeSays) {
  if (kSanitized) GTEST_SKIP() << "too large for a sanitizer";
  const uint64_t count = Describe().limits().held_records();
  ASSERT_GE(count, 1 << 24);
  const std::string block = RandomBytes(32 * 100'003, 1);
  const Region region = Ask(block.size());
  const auto stub = NewStub();
  const auto call = Open(*stub);
  for (const v1::HashRequest& request : Repeat(Pipeline({kSort}), region.Put(0, block), count))
    call->stream->Write(request);
  call->stream->WritesDone();
  // Records that strictly rise, are each the input's at their position, and are as many, are the input
  // sorted.
  uint64_t seen = 0;
  std::pair<std::string_view, uint64_t> last;
  for (v1::HashResponse response; call->stream->Read(&response); seen += response.count()) {
    ASSERT_EQ(response.positions_size(), response.count());
    for (int i = 0; i < response.positions_size(); ++i) {
      const uint64_t position = response.positions(i);
      const std::pair record{std::string_view(block).substr(position * 32 % block.size(), 32), position};
      ASSERT_TRUE(position < count && last < record &&
                  response.digests().compare(i * 32, 32, record.first) == 0)
          << seen + i;
      last = record;
    }
  }
  EXPECT_THAT(call->stream->Finish(), FailsWith(grpc::OK, ""));
  EXPECT_EQ(seen, count);
}

TEST_P(Stages, RefuseToHoldOneMoreRecordThanDescribeSays) {
  if (kSanitized) GTEST_SKIP() << "too large for a sanitizer";
  const v1::Limits limits = Describe().limits();
  const Region region = Ask(4 << 20);
  const v1::Span block = region.Put(0, RandomBytes(4 << 20, 2));
  const std::tuple<std::string, uint64_t, const char*> cases[] = {
      {kSort, limits.held_records(), "sort"},
      {Merkle("OPENZEPPELIN"), limits.held_records(), "merkle"},
      {Merkle("SSZ", "leaves: 2 prove: 7"), limits.proved_leaves(), "merkle"}};
  for (const auto& [stage, limit, kind] : cases) {
    const Outcome outcome = Call(Repeat(Pipeline({stage}), block, limit + 1));
    EXPECT_THAT(outcome.status, FailsWith(grpc::RESOURCE_EXHAUSTED, kind));
    EXPECT_EQ(outcome.results.count(), 0);
  }
  EXPECT_EQ(
      Call(Repeat(Pipeline({std::get<0>(cases[2])}), block, limits.proved_leaves())).results.proofs_size(),
      1);
}

TEST_P(Stages, EachStallBehindAClientThatDoesNotReadAndLoseNothing) {
  using device::StageKind;
  const std::tuple<StageKind, std::string, size_t> cases[] = {
      {StageKind::kBelow, Below(std::string(32, '\xf0')), 4096},
      {StageKind::kSmallest, Smallest(1000), 1024},
      {StageKind::kSort, kSort, 2048},
      {StageKind::kMerkle, Merkle("SSZ"), 1}};
  for (const auto& [kind, stage, group_size] : cases) {
    const v1::HashRequest pipeline = Pipeline({stage});
    Groups groups;
    Batches requests;
    for (uint64_t seed = 0; seed < 64; ++seed) {
      Groups part;
      for (const std::string& bytes : Split(RandomBytes(4096 * 32, seed), group_size * 32))
        part.push_back(Split(bytes, 32));
      requests.push_back(WithGroups(pipeline, part));
      groups.insert(groups.end(), part.begin(), part.end());
    }
    SCOPED_TRACE(stage);
    const auto stalled = [&](bool /*written*/) {
      const device::Stats now = stats();
      return NodeTotals(now, kind).stalls != 0 && Balances(now);
    };
    ExpectOutcome(Call(requests, {.reads_once = stalled}), pipeline, Model(pipeline, groups));
  }
}

TEST_P(Stages, CountWhatTheyKeepDropAndMake) {
  const Groups groups = {RandomDigests(1000, 1), RandomDigests(500, 2)};
  const std::string below = Below(std::string(32, '\x80'));
  const double kept = Model(Pipeline({below}), groups).results.count();
  Check(Pipeline({below, Smallest(10), kSort, Merkle("RFC6962")}), groups);
  ASSERT_TRUE(ComesToRest());
  const std::tuple<std::string, double, double, double> rows[] = {{"below", 1500, 1500 - kept, 0},
                                                                  {"smallest", kept, kept - 20, 0},
                                                                  {"sort", 20, 0, 0},
                                                                  {"merkle", 20, 20, 2}};
  for (const auto& [stage, accepted, consumed, made] : rows) {
    const std::string label = "_total{stage=\"" + stage + "\"}";
    EXPECT_EQ(Metric("hashmesh_accepted" + label), accepted) << stage;
    EXPECT_EQ(Metric("hashmesh_consumed" + label), consumed) << stage;
    EXPECT_EQ(Metric("hashmesh_made" + label), made) << stage;
    EXPECT_EQ(Metric("hashmesh_cancelled" + label), 0) << stage;
  }
}

}  // namespace
}  // namespace hashmesh::test
