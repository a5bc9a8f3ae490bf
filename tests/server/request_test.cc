// What requests mean, and how bad ones are refused.
#include <random>

#include "tests/server/rpc_fixture.h"

namespace hashmesh::test {
namespace {

class Requests : public RpcTest {
 protected:
  grpc::Status SendRaw(const std::string& bytes, v1::HashResponse& response) {
    if (channel_ == nullptr) channel_ = Connect();
    return CallRaw(channel_, "/hashmesh.v1.HashService/Hash", bytes, &response);
  }

 private:
  std::shared_ptr<grpc::Channel> channel_;
};
HASHMESH_TEST_BACK_ENDS(Requests);

TEST_P(Requests, GiveTheSameDigestsInEveryForm) {
  const std::string expected = Digests(kSha256d, {"abc", "", "déf"});
  for (const char* form : {R"(messages: ["abc", "", "déf"])", R"(texts: ["abc", "", "déf"])",
                           R"(packed { data: "abcdéf" sizes: [3, 0, 4] })"}) {
    v1::HashResponse response;
    ASSERT_TRUE(Unary(Parse(kSha256dStage + form), response).ok()) << form;
    EXPECT_EQ(response.digests(), expected);
    EXPECT_EQ(response.count(), 3);
    EXPECT_FALSE(response.more());
  }
}

TEST_P(Requests, ReachEveryAlgorithmThatDescribeLists) {
  const v1::DescribeResponse description = Describe();
  ASSERT_EQ(description.algorithms_size(), std::size(kEveryHash));
  for (int i = 0; i < description.algorithms_size(); ++i) {
    v1::HashRequest request = Parse(R"(pipeline { hash { iterations: 3 } } texts: "abc")");
    request.mutable_pipeline(0)->mutable_hash()->set_algorithm(description.algorithms(i));
    v1::HashResponse response;
    ASSERT_TRUE(Unary(request, response).ok());
    EXPECT_EQ(response.digests(), Digest({kEveryHash[i].algorithm, 3 * kEveryHash[i].rounds}, "abc"));
  }
}

TEST_P(Requests, AreEachAnsweredInOrderEvenWhenEmpty) {
  const std::string bytes = RandomBytes(64 * 20'000, 1);
  const Exchange exchange = Stream({Parse(kSha256dStage), PackedRequest(bytes), Parse(""), Parse("packed {}"),
                                    Parse(R"(messages: ["", ""])"), Parse(R"(packed { sizes: [0] })")});
  EXPECT_TRUE(exchange.status.ok());
  EXPECT_TRUE(exchange.answers == (Messages{"", Digests(kSha256d, Split(bytes, 64)), "", "",
                                            Digests(kSha256d, {"", ""}), Digest(kSha256d, "")}));
  EXPECT_TRUE(Stream({}).status.ok());
}

TEST_P(Requests, GetAnAnswerOverFourMebibytesInSeveralResponsesButNotFromTheUnaryCall) {
  const std::string bytes = RandomBytes(300'000, 2);
  EXPECT_TRUE(Stream({PackedRequest(bytes, 1)}).answers == Messages{Digests(kSha256d, Split(bytes, 1))});

  const size_t most = Describe().limits().response_results();
  const uint64_t accepted = stats().stages[0].accepted;
  v1::HashResponse response;
  EXPECT_THAT(Unary(PackedRequest(bytes.substr(0, most + 1), 1), response),
              FailsWith(grpc::INVALID_ARGUMENT, "HashStream"));
  EXPECT_EQ(stats().stages[0].accepted, accepted);
  ASSERT_TRUE(Unary(PackedRequest(bytes.substr(0, most), 1), response).ok());
  EXPECT_TRUE(response.digests() == Digests(kSha256d, Split(bytes.substr(0, most), 1)));
}

TEST_P(Requests, CarryAMessageAcrossBatchesButMayNotEndInsideOne) {
  const v1::HashRequest first = Parse(kSha256dStage + R"(texts: ["a", "b"] last_message_continues: true)");
  const Exchange whole =
      Stream({first, Parse("last_message_continues: true"), Parse(R"(messages: ["c", "d"])")});
  EXPECT_TRUE(whole.status.ok());
  EXPECT_EQ(whole.answers, (Messages{Digest(kSha256d, "a"), "", Digests(kSha256d, {"bc", "d"})}));

  const Exchange cut = Stream({first, Parse("")});
  EXPECT_EQ(cut.answers, (Messages{Digest(kSha256d, "a"), ""}));
  EXPECT_THAT(cut.status, FailsWith(grpc::INVALID_ARGUMENT, "inside a message"));
  v1::HashResponse response;
  EXPECT_THAT(Unary(first, response), FailsWith(grpc::INVALID_ARGUMENT, "inside a message"));
}

TEST_P(Requests, ThatAreBadAreRefusedByFieldAfterTheEarlierOnesAreAnswered) {
  const std::string bytes = RandomBytes(64 * 5000, 3);
  const std::pair<const char*, const char*> cases[] = {
      {"pipeline {}", "pipeline[0]: "},
      {"pipeline { hash {} }", "pipeline[0].hash.algorithm"},
      {"pipeline { hash { algorithm: 1 } } pipeline { hash { algorithm: 99 } }",
       "pipeline[1].hash.algorithm"},
      {"pipeline { hash { algorithm: 1 iterations: 100000001 } }", "pipeline[0].hash.iterations"},
      {"pipeline { hash { algorithm: ALGORITHM_BLAKE3 } }", "pipeline: it differs"},
      {"pipeline: [{}, {}, {}, {}, {}, {}, {}, {}, {}]", "pipeline: the limit"},
      {R"(messages: "a" texts: "b")", "messages and texts"},
      {R"(messages: "a" packed {})", "messages and packed"},
      {R"(texts: "a" packed { data: "a" message_size: 1 })", "texts and packed"},
      {R"(packed { data: "abc" })", "packed.message_size"},
      {R"(packed { data: "abc" message_size: 2 })", "packed.message_size"},
      {R"(packed { data: "abc" message_size: 3 sizes: 3 })", "packed.sizes"},
      {R"(packed { data: "abc" sizes: [1, 1] })", "packed.sizes"},
      {R"(packed { data: "abc" sizes: [18446744073709551615, 4] })", "packed.sizes"},
      {R"(packed { data: "abc" sizes: [4294967295, 4] })", "packed.sizes"},
      {"last_message_continues: true", "last_message_continues"},
  };
  const Messages before(2, Digests(kSha256d, Split(bytes, 64)));
  for (const auto& [text, field] : cases) {
    const Exchange exchange =
        Stream({PackedRequest(bytes), PackedRequest(bytes), Parse(text), PackedRequest(bytes)});
    EXPECT_THAT(exchange.status, FailsWith(grpc::INVALID_ARGUMENT, field)) << text;
    EXPECT_TRUE(exchange.answers == before) << text;
  }
  EXPECT_THAT(Stream({Parse(R"(texts: "a")")}).status, FailsWith(grpc::INVALID_ARGUMENT, "pipeline"));
  EXPECT_TRUE(ComesToRest());
}

TEST_P(Requests, WithAFieldThatThisVersionDoesNotKnowAreRefusedAtAnyDepth) {
  using Part = std::function<google::protobuf::Message*(v1::HashRequest&)>;
  const std::pair<Part, const char*> cases[] = {
      {[](auto& request) { return &request; }, "request: "},
      {[](auto& request) { return request.mutable_packed(); }, "packed: "},
      {[](auto& request) { return request.add_pipeline(); }, "pipeline[1]: "},
      {[](auto& request) { return request.mutable_pipeline(0)->mutable_hash(); }, "pipeline[0].hash: "},
  };
  for (const auto& [part, path] : cases) {
    v1::HashRequest request = PackedRequest("abcd", 2);
    google::protobuf::Message* message = part(request);
    message->GetReflection()->MutableUnknownFields(message)->AddLengthDelimited(99, "new");
    v1::HashResponse response;
    EXPECT_THAT(Unary(request, response),
                FailsWith(grpc::INVALID_ARGUMENT, path + std::string("this version does not know field 99")));
  }
}

TEST_P(Requests, WithATextThatIsNotUtf8AreRefusedThoughAMessageMayHoldAnyBytes) {
  const std::string stage = Parse(kSha256dStage).SerializeAsString();
  v1::HashResponse response;
  EXPECT_THAT(SendRaw(stage + "\x42\x02\xC3\xA9\x42\x01\xE9", response),
              FailsWith(grpc::INVALID_ARGUMENT, "texts[1]: it is not UTF-8"));
  ASSERT_TRUE(SendRaw(stage + "\x12\x01\xE9", response).ok());
  EXPECT_EQ(response.digests(), Digest(kSha256d, "\xE9"));
}

TEST_P(Requests, AreReadAsProtobufReadsThemWhateverTheOrderOfTheirFields) {
  std::string bytes;
  for (const std::string text : {"packed { sizes: 1 }", "packed { data: 'replaced' }", kSha256dStage.c_str(),
                                 "packed { data: 'abc' sizes: 2 }"}) {
    bytes += Parse(text).SerializeAsString();
  }
  v1::HashResponse response;
  ASSERT_TRUE(SendRaw(bytes, response).ok());
  EXPECT_EQ(response.digests(), Digests(kSha256d, {"a", "bc"}));
}

TEST_P(Requests, ThatAreDamagedAreRefusedOrMeanWhatProtobufSaysTheyMean) {
  std::mt19937 random(4);
  const std::string seeds[] = {
      Parse(kSha256dStage + R"(messages: ["abc", "", "defgh"])").SerializeAsString(),
      Parse(kSha256dStage + R"(packed { data: "abcdef" sizes: [2, 4] })").SerializeAsString()};
  for (int i = 0; i < 600; ++i) {
    std::string bytes = seeds[i % 2];
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (i % 3 == 0) bytes.resize(random() % bytes.size());
    v1::HashRequest parsed;
    v1::HashResponse response;
    v1::HashResponse expected;
    const grpc::Status status = SendRaw(bytes, response);
    if (parsed.ParseFromString(bytes)) {
      EXPECT_EQ(status.error_code(), SendRaw(parsed.SerializeAsString(), expected).error_code())
          << Hex(bytes);
      EXPECT_EQ(response.digests(), expected.digests());
    } else {
      EXPECT_EQ(status.error_code(), grpc::INVALID_ARGUMENT) << Hex(bytes);
    }
  }
}

TEST_P(Requests, PastALimitAreRefusedWithItsFlag) {
  options_.limits.batch_messages = 2;
  options_.limits.streams = 1;
  Restart();
  for (const char* form : {R"(texts: ["a", "b", "c"])", R"(packed { data: "abc" message_size: 1 })",
                           "packed { sizes: [0, 0, 0] }"}) {
    EXPECT_THAT(Stream({Parse(kSha256dStage + form)}).status,
                FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-batch-messages"));
  }
  const auto stub = NewStub();
  const auto call = Open(*stub);
  call->stream->Write(Parse(kSha256dStage));
  ASSERT_TRUE(call->ReadAnswer());
  EXPECT_THAT(Stream({Parse(kSha256dStage)}).status, FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-streams"));
  call->context.TryCancel();
}

}  // namespace
}  // namespace hashmesh::test
