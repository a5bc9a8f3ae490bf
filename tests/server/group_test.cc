// What pipelines and groups mean on the wire, and how senseless ones are refused.
#include "tests/server/pipeline_fixture.h"

namespace hashmesh::test {
namespace {

using ::testing::ElementsAre;

class Pipelines : public PipelineTest {};
HASHMESH_TEST_BACK_ENDS(Pipelines);

const std::string kHash = "hash { algorithm: ALGORITHM_SHA256 }";
const std::string kEmit = "hash { algorithm: ALGORITHM_SHA256 emit: true }";
const std::string kKeepAll = Below(std::string(32, '\xff'));

v1::HashRequest With(v1::HashRequest request, const std::string& text) {
  request.MergeFrom(Parse(text));
  return request;
}

TEST_P(Pipelines, ThatMakeNoSenseAreRefusedWithTheStageAndTheReason) {
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{kHash, kEmit}, "pipeline[1].hash.emit: only the first"},
      {{Below("short")}, "pipeline[0].below.target: it has 5 bytes"},
      {{Below(std::string(33, 'a'))}, "pipeline[0].below.target: it has 33 bytes"},
      {{Below(std::string(32, 'a'), v1::BYTE_ORDER_UNSPECIFIED)}, "pipeline[0].below.order: choose one"},
      {{kHash, Smallest(0)}, "pipeline[1].smallest.k: it must be from 1 to 1024"},
      {{Smallest(1025)}, "pipeline[0].smallest.k"},
      {{"smallest { k: 1 }"}, "pipeline[0].smallest.order: choose one"},
      {{"smallest { k: 1 order: 3 }"}, "pipeline[0].smallest.order: this version does not know"},
      {{"smallest { k: 1 order: -1 }"}, "pipeline[0].smallest.order: this version does not know"},
      {{Merkle("UNSPECIFIED")}, "pipeline[0].merkle.scheme: choose one"},
      {{"merkle { scheme: 5 leaves: 2 }"}, "pipeline[0].merkle.scheme: this version does not know"},
      {{Merkle("BITCOIN", "")}, "pipeline[0].merkle.leaves: choose one"},
      {{kHash, Merkle("BITCOIN", "leaves: LEAVES_DATA")}, "pipeline[1].merkle.leaves: only the first"},
      {{Merkle("SSZ", "leaves: LEAVES_DATA")}, "pipeline[0].merkle.leaves: SSZ"},
      {{Merkle("RFC6962", "leaves: 2 depth: 0")}, "pipeline[0].merkle.depth: only SSZ"},
      {{Merkle("SSZ", "leaves: 2 depth: 65")}, "pipeline[0].merkle.depth: the limit is 64"},
      {{Merkle("BITCOIN", "leaves: 2 mix_in_length: true")}, "pipeline[0].merkle.mix_in_length: only SSZ"},
      {{Merkle("SSZ", "leaves: 2 prove: 0 prove_all: true")}, "pipeline[0].merkle.prove: "},
      {{Merkle("SSZ"), kHash}, "pipeline[1]: nothing may follow merkle"},
  };
  for (const auto& [stages, reason] : cases) {
    EXPECT_THAT(Call({Pipeline(stages)}).status, FailsWith(grpc::INVALID_ARGUMENT, reason));
  }
}

TEST_P(Pipelines, ThatDoNotHashTheirMessagesTakeOnlyWholeDigests) {
  const std::string digest(32, 'a');
  const std::pair<std::string, const char*> cases[] = {
      {"texts: ['abc', 'def']", "messages have 3 bytes"},
      {"texts: ''", "messages have 0 bytes"},
      {"texts: ['" + digest + "', '', '" + digest + digest + "']", "message 1 has 0 bytes"},
      {"packed { data: '" + digest + digest + "' message_size: 64 }", "messages have 64 bytes"},
      {"texts: '" + digest + "' last_message_continues: true", "cannot split"},
  };
  for (const std::string& stage : {kKeepAll, Smallest(1), kSort, Merkle("BITCOIN")}) {
    for (const auto& [text, reason] : cases) {
      EXPECT_THAT(Call({With(Pipeline({stage}), text)}).status, FailsWith(grpc::INVALID_ARGUMENT, reason));
    }
  }
  const Region region = Ask(4096);
  v1::HashRequest request = With(Pipeline({kSort}), "packed { data: '" + digest + digest + "' }");
  *request.mutable_packed()->mutable_shared_sizes() = region.Put(0, Unhex("1f00000021000000"));
  EXPECT_THAT(Call({request}).status, FailsWith(grpc::INVALID_ARGUMENT, "message 0 has 31 bytes"));
  *request.mutable_packed()->mutable_shared_sizes() = region.Put(0, Unhex("2000000020000000"));
  EXPECT_EQ(Call({request}).results.digests(), digest + digest);
}

TEST_P(Pipelines, RefuseGroupEndsThatMeanNothing) {
  const std::tuple<std::string, const char*, const char*> cases[] = {
      {kKeepAll, "group_ends: 0", "group_ends: only a pipeline with"},
      {kSort, "texts: ['a', 'b'] group_ends: [0, 2, 1]", "group_ends[2]: it is less"},
      {kSort, "texts: ['a', 'b'] group_ends: [1, 3]", "group_ends[1]: it is 3"},
      {kSort, "texts: ['a', 'b'] group_ends: 2 last_message_continues: true", "finishes 1 messages"},
  };
  for (const auto& [stage, text, reason] : cases) {
    EXPECT_THAT(Call({With(Pipeline({kHash, stage}), text)}).status,
                FailsWith(grpc::INVALID_ARGUMENT, reason));
  }
}

TEST_P(Pipelines, HoldTheirListsToTheLimitOnMessagesEvenWhenSentInParts) {
  options_.limits.batch_messages = 2;
  Restart();
  EXPECT_TRUE(Call({With(Pipeline({kSort}), "group_ends: [0, 0]")}).status.ok());
  EXPECT_THAT(Call({Pipeline({Merkle("SSZ", "leaves: 2 prove: [1, 200, 300000]")})}).status,
              FailsWith(grpc::RESOURCE_EXHAUSTED, "pipeline[0].merkle.prove: a request may hold 2"));
  v1::HashRequest request = With(Pipeline({kSort}), "group_ends: [0, 0]");
  v1::HashRequest::GetReflection()->MutableUnknownFields(&request)->AddVarint(
      v1::HashRequest::kGroupEndsFieldNumber, 0);
  EXPECT_THAT(Call({request}).status,
              FailsWith(grpc::RESOURCE_EXHAUSTED, "group_ends: a request may hold 2"));
}

TEST_P(Pipelines, CloseTheOpenGroupAtTheEndOfInputOnlyIfItHoldsAMessageOrIsTheOnlyOne) {
  const std::tuple<const char*, Groups, size_t> cases[] = {
      {"", {{}}, 2},
      {"group_ends: 0", {{}}, 1},
      {"texts: ['a', 'b']", {{"a", "b"}}, 2},
      {"texts: ['a', 'b'] group_ends: 2", {{"a", "b"}}, 1},
      {"texts: ['a', 'b'] group_ends: [0, 1, 1]", {{}, {"a"}, {}, {"b"}}, 2},
  };
  for (const v1::HashRequest& pipeline : {Pipeline({kHash, kSort}), Pipeline({kEmit, Smallest(1)}),
                                          Pipeline({Merkle("RFC6962", "leaves: LEAVES_DATA")})}) {
    for (const auto& [text, groups, answers] : cases) {
      SCOPED_TRACE(text);
      const Expected expected = Model(pipeline, groups);
      const Outcome outcome = Call({With(pipeline, text)});
      ExpectOutcome(outcome, pipeline, expected);
      EXPECT_EQ(outcome.answers, answers);
      Outcome unary;
      unary.status = Unary(With(pipeline, text), unary.results);
      ExpectOutcome(unary, pipeline, expected);
    }
  }
}

TEST_P(Pipelines, CountASplitMessageInTheGroupThatIsOpenWhenItEnds) {
  const v1::HashRequest pipeline = Pipeline({Merkle("RFC6962", "leaves: LEAVES_DATA prove: [1, 0, 1]")});
  const Outcome outcome = Call({With(pipeline, "texts: ['a', 'b'] last_message_continues: true"),
                                Parse("group_ends: 0"), Parse("texts: ['c', 'd'] group_ends: [0, 2]")});
  ExpectOutcome(outcome, pipeline, Model(pipeline, {{"a"}, {}, {"bc", "d"}}));
  EXPECT_EQ(outcome.answers, 3);
}

TEST_P(Pipelines, GiveNoResultForAGroupThatABadRequestOrACancelCutsShort) {
  const v1::HashRequest first =
      With(Pipeline({Merkle("BITCOIN", "leaves: LEAVES_DATA")}), "texts: ['a', 'b'] group_ends: 1");
  options_.limits.request_bytes = 1 << 16;
  Restart();
  for (const v1::HashRequest& second :
       {Parse("group_ends: 1"), Parse("texts: 'c' last_message_continues: true"),
        Parse("texts: '" + std::string(1 << 17, 'c') + "'")}) {
    const Outcome outcome = Call({first, second});
    EXPECT_FALSE(outcome.status.ok());
    EXPECT_TRUE(Digest(kSha256d, "a").starts_with(outcome.results.digests()));
  }
  const auto roots = [&] { return Metric("hashmesh_made_total{stage=\"merkle\"}"); };
  ASSERT_TRUE(ComesToRest());
  const double before = roots();
  for (int i = 0; i < 50; ++i) EXPECT_EQ(Call({first}, {.cancels_after = 1}).results.count(), 1);
  ASSERT_TRUE(ComesToRest());
  EXPECT_EQ(roots() - before, 50);
}

TEST_P(Pipelines, NeedOutputsThatHoldAllOfTheGroupsThatARequestCloses) {
  const Region region = Ask(4096);
  const auto second_request = [&](const std::string& stage, std::optional<v1::Span> output,
                                  std::optional<v1::Span> positions) {
    v1::HashRequest request = Parse(stage == kKeepAll || stage == kHash ? "" : "group_ends: [1, 2]");
    *request.mutable_packed()->mutable_shared() = region.Put(2048, "de");
    request.mutable_packed()->set_message_size(1);
    if (output) *request.mutable_output() = *output;
    if (positions) *request.mutable_positions_output() = *positions;
    return Call({With(Pipeline({kHash, stage}), "texts: ['a', 'b', 'c']"), request}, {.region = &region})
        .status;
  };
  for (const auto& [stage, most] :
       {std::pair{kKeepAll, 2}, {kSort, 5}, {Smallest(2), 3}, {Merkle("SSZ"), 2}}) {
    EXPECT_TRUE(second_request(stage, region.At(1, most * 32), {}).ok()) << stage;
    EXPECT_THAT(second_request(stage, region.At(1, most * 32 - 1), {}),
                FailsWith(grpc::INVALID_ARGUMENT, "could give " + std::to_string(most * 32)));
  }
  const v1::Span output = region.At(0, 160);
  EXPECT_TRUE(second_request(kSort, output, region.At(160, 40)).ok());
  const std::pair<grpc::Status, std::string> refusals[] = {
      {second_request(kSort, {}, region.At(160, 40)), "it needs output"},
      {second_request(kHash, output, region.At(160, 40)), "this pipeline gives no positions"},
      {second_request(Merkle("SSZ"), output, region.At(160, 40)), "this pipeline gives no positions"},
      {second_request(kSort, output, region.At(164, 40)), "its offset must be a multiple of 8"},
      {second_request(kSort, output, region.At(160, 39)), "it has 39 bytes, and this request could give 40"},
      {second_request(kSort, output, region.At(152, 40)), "it overlaps output"},
      {second_request(kSort, output, region.At(2016, 40)), "it overlaps the request's input"},
      {second_request(kSort, output, region.At(4088, 40)), "40 bytes at offset 4088"},
  };
  for (const auto& [status, reason] : refusals) {
    EXPECT_THAT(status, FailsWith(grpc::INVALID_ARGUMENT, "positions_output: " + reason));
  }
}

TEST_P(Pipelines, AnswerTheLargestUnaryCallThatTheyDoNotRefuseInOneResponse) {
  const std::string bytes = RandomBytes(140'000, 1);
  const std::pair<v1::HashRequest, size_t> largest[] = {
      {Pipeline({kEmit}), 65'535},
      {Pipeline({kHash, kKeepAll}), 119'835},
      {Pipeline({kEmit, kSort}), 62'600},
      {Pipeline({kHash, Merkle("SSZ", "leaves: 2 depth: 64 mix_in_length: true prove_all: true")}), 1968},
      {Pipeline({Merkle("BITCOIN", "leaves: 1 prove_all: true")}), 8192},
  };
  for (const auto& [pipeline, count] : largest) {
    const Groups groups = {Split(bytes.substr(0, count), 1)};
    Outcome outcome;
    outcome.status = Unary(WithGroups(pipeline, groups), outcome.results);
    ExpectOutcome(outcome, pipeline, Model(pipeline, groups));
    const uint64_t accepted = stats().stages[0].accepted;
    EXPECT_THAT(Unary(WithGroups(pipeline, {Split(bytes.substr(0, count + count / 30), 1)}), outcome.results),
                FailsWith(grpc::INVALID_ARGUMENT, "HashStream"));
    EXPECT_EQ(stats().stages[0].accepted, accepted);
  }
  v1::HashResponse response;
  ASSERT_TRUE(Unary(WithGroups(Pipeline({kHash, Smallest(3)}), {Split(bytes, 1)}), response).ok());
  EXPECT_THAT(response.group_ends(), ElementsAre(3));
}

TEST_P(Pipelines, SplitEveryKindOfLargeAnswerUnderFourMebibytes) {
  const Messages messages = Split(RandomBytes(300'000, 2), 2);
  const std::pair<v1::HashRequest, Groups> cases[] = {
      {Pipeline({kEmit, kSort}), {messages, {}, {"a"}}},
      {Pipeline({kEmit, Merkle("BITCOIN")}), {messages}},
      {Pipeline({Merkle("SSZ", "leaves: 2 depth: 40 prove_all: true")}),
       {RandomDigests(3000, 3), RandomDigests(999, 4)}},
  };
  for (const auto& [pipeline, groups] : cases) {
    const Outcome outcome = Call({WithGroups(pipeline, groups)});
    ExpectOutcome(outcome, pipeline, Model(pipeline, groups));
    EXPECT_EQ(outcome.answers, 1);
    EXPECT_GT(outcome.responses, 1);
  }
  if (kSanitized) return;
  v1::HashRequest empty_groups = Pipeline({kSort});
  empty_groups.mutable_group_ends()->Resize(4'500'000, 0);
  const Outcome outcome = Call({empty_groups});
  EXPECT_EQ(outcome.responses, 2);
  EXPECT_EQ(outcome.results.group_ends_size(), empty_groups.group_ends_size());
}

TEST_P(Pipelines, StopReadingAClientThatSendsOnlyGroupEndsAndDoesNotRead) {
  constexpr int kGroups = 200'000;
  v1::HashRequest request = Pipeline({Smallest(1)});
  request.mutable_group_ends()->Resize(kGroups, 0);
  const auto held = [&](bool /*written*/) {
    return Metric("hashmesh_flow_controlled_streams") == 1 &&
           Metric("hashmesh_batch_latency_seconds_count") != 0;
  };
  const Outcome outcome = Call(Batches(40, request), {.reads_once = held, .cancels_after = 3});
  EXPECT_EQ(outcome.results.group_ends_size(), 3 * kGroups);
}

}  // namespace
}  // namespace hashmesh::test
