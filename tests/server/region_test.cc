// Shared memory: grants, spans, quotas, and clients that misuse them.
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/server/rpc_fixture.h"

namespace hashmesh::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Regions : public RpcTest {
 protected:
  static v1::HashRequest Shared(const v1::Span& data, uint64_t message_size) {
    v1::HashRequest request = Parse(kSha256dStage);
    *request.mutable_packed()->mutable_shared() = data;
    request.mutable_packed()->set_message_size(message_size);
    return request;
  }

  static v1::HashRequest WithOutput(v1::HashRequest request, const v1::Span& output) {
    *request.mutable_output() = output;
    return request;
  }

  static v1::HashRequest WithSizes(v1::HashRequest request, const v1::Span& sizes) {
    *request.mutable_packed()->mutable_shared_sizes() = sizes;
    return request;
  }

  static std::string SizesOf(const Messages& messages) {
    std::string bytes;
    for (const std::string& message : messages) {
      const auto size = static_cast<uint32_t>(message.size());
      bytes.append(reinterpret_cast<const char*>(&size), sizeof(size));
    }
    return bytes;
  }
};
HASHMESH_TEST_BACK_ENDS(Regions);

TEST_P(Regions, AreSealedAndComeFromASocketThatOnlyTheUserAndGroupCanOpen) {
  const Region region = Ask(10'000);
  EXPECT_EQ(region.greeting.instance(), Describe().instance());
  EXPECT_EQ(region.grant.id().size(), 16);
  EXPECT_NE(Ask(10'000).grant.id(), region.grant.id());
  EXPECT_NE(ftruncate(region.memory.get(), 1), 0);
  EXPECT_NE(ftruncate(region.memory.get(), 1 << 20), 0);
  EXPECT_NE(fcntl(region.memory.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), 0);
  struct stat file{};
  ASSERT_EQ(stat(Describe().region_socket().c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & 0777, 0660);
}

TEST_P(Regions, HoldMessagesSizesAndDigestsInAnyCombination) {
  const Messages messages = RandomMessages(140'000, 0, 40, 1);
  const std::string expected = Digests(kSha256d, messages);
  const Region input = Ask(8 << 20);
  const Region output = Ask(expected.size() + 3);
  const v1::HashRequest request =
      WithSizes(Shared(input.Put(1'000'001, Join(messages)), 0), input.Put(4, SizesOf(messages)));
  EXPECT_TRUE(Stream({request}).answers == Messages{expected});

  v1::HashResponse response;
  ASSERT_TRUE(Unary(WithOutput(request, output.At(3, expected.size())), response).ok());
  EXPECT_EQ(response.count(), messages.size());
  EXPECT_EQ(response.digests(), "");
  EXPECT_TRUE(std::string_view(output.bytes.get() + 3, expected.size()) == expected);

  const Exchange mixed =
      Stream({WithOutput(PackedRequest("ab", 1), output.At(0, 64)), PackedRequest("c", 1)});
  EXPECT_EQ(mixed.answers, (Messages{"", Digest(kSha256d, "c")}));
  EXPECT_EQ(std::string(output.bytes.get(), 64), Digests(kSha256d, {"a", "b"}));
}

TEST_P(Regions, RefuseEveryKindOfBadSpanBeforeAnyWorkAndNeverNameARegion) {
  const Region region = Ask(4096);
  v1::Span stranger = region.At(0, 64);
  stranger.set_region("../../etc/passwd");
  const v1::HashRequest good = Shared(region.At(0, 128), 64);
  const v1::HashRequest unsized = Shared(region.At(0, 128), 0);
  const std::tuple<v1::HashRequest, grpc::StatusCode, const char*> cases[] = {
      {Shared(stranger, 64), grpc::NOT_FOUND, "packed.shared.region"},
      {Shared({}, 64), grpc::NOT_FOUND, "packed.shared.region"},
      {Shared(region.At(4033, 64), 64), grpc::INVALID_ARGUMENT, "packed.shared:"},
      {Shared(region.At(4097, 0), 64), grpc::INVALID_ARGUMENT, "packed.shared:"},
      {Shared(region.At(UINT64_MAX - 63, 64), 64), grpc::INVALID_ARGUMENT, "packed.shared:"},
      {Shared(region.At(64, UINT64_MAX - 63), 64), grpc::INVALID_ARGUMENT, "packed.shared:"},
      {WithOutput(good, stranger), grpc::NOT_FOUND, "output.region"},
      {WithOutput(good, region.At(4090, 64)), grpc::INVALID_ARGUMENT, "output:"},
      {WithOutput(good, region.At(1024, 63)), grpc::INVALID_ARGUMENT, "could give 64"},
      {WithOutput(good, region.At(127, 64)), grpc::INVALID_ARGUMENT, "overlaps"},
      {WithSizes(good, region.At(1024, 8)), grpc::INVALID_ARGUMENT, "only one"},
      {WithSizes(unsized, stranger), grpc::NOT_FOUND, "packed.shared_sizes.region"},
      {WithSizes(unsized, region.At(4092, 8)), grpc::INVALID_ARGUMENT, "packed.shared_sizes:"},
      {WithSizes(unsized, region.At(1025, 8)), grpc::INVALID_ARGUMENT, "multiples of 4"},
      {WithSizes(unsized, region.At(1024, 7)), grpc::INVALID_ARGUMENT, "multiples of 4"},
      {WithSizes(unsized, region.At(1024, 8)), grpc::INVALID_ARGUMENT, "add up"},
  };
  for (const auto& [request, code, text] : cases) {
    const grpc::Status status = Stream({request}).status;
    EXPECT_THAT(status, FailsWith(code, text));
    EXPECT_THAT(status.error_message(), Not(HasSubstr(region.grant.id())));
    EXPECT_THAT(status.error_message(), Not(HasSubstr("passwd")));
  }
  EXPECT_EQ(stats().stages[0].accepted, 0);
}

TEST_P(Regions, CountAgainstAQuotaUntilTheyAreLetGo) {
  options_.limits.region_bytes = 1 << 20;
  options_.limits.regions = 2;
  Restart();
  EXPECT_EQ(Ask(0).grant.error_code(), grpc::INVALID_ARGUMENT);
  EXPECT_THAT(Ask(UINT64_MAX).grant.error_message(), HasSubstr("--max-region-bytes"));
  for (int i = 0; i < 5; ++i) {
    const Region large = Ask((1 << 20) - 100);
    EXPECT_EQ(large.grant.error_message(), "");
    EXPECT_EQ(Ask(101).grant.error_code(), grpc::RESOURCE_EXHAUSTED);
    const Region small = Ask(1);
    EXPECT_THAT(Ask(1).grant.error_message(), HasSubstr("--max-regions"));
  }
  EXPECT_TRUE(Eventually([&] { return Metric("hashmesh_region_bytes") == 0; }));
}

TEST_P(Regions, OutliveTheirClientWhileABatchUsesThemAndAreFreedBesideOtherWork) {
  const auto stub = NewStub();
  const auto other = Open(*stub);
  other->stream->Write(Parse("pipeline { hash { algorithm: 1 iterations: 100000000 } } texts: 'a'"));
  const auto user = Open(*stub);
  v1::HashRequest request;
  {
    const Region region = Ask(1 << 20);
    request = Shared(region.At(0, 1 << 20), 64);
    request.mutable_pipeline(0)->mutable_hash()->set_iterations(100'000'000);
    user->stream->Write(request);
    ASSERT_TRUE(Eventually([&] { return stats().streams == 2; }));
  }
  request.mutable_pipeline(0)->mutable_hash()->set_iterations(1);
  EXPECT_TRUE(Eventually([&] { return Stream({request}).status.error_code() == grpc::NOT_FOUND; }));
  EXPECT_EQ(Metric("hashmesh_regions "), 1);
  user->context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return Metric("hashmesh_regions ") == 0; }));
  EXPECT_EQ(stats().streams, 1);
  EXPECT_EQ(Stream({PackedRequest("a", 1)}).answers, Messages{Digest(kSha256d, "a")});
  other->context.TryCancel();
}

TEST_P(Regions, ThatAreRewrittenMidBatchSpoilNoOtherCall) {
  const Messages messages = RandomMessages(20'000, 0, 200, 2);
  const std::string sizes = SizesOf(messages);
  const Region region = Ask(4 << 20);
  v1::HashRequest request = WithSizes(Shared(region.Put(1 << 20, Join(messages)), 0), region.Put(0, sizes));
  // The client's mapping lies at another address than the daemon's, so this is no race to ThreadSanitizer.
  std::jthread vandal([&](const std::stop_token& stop) {
    auto* listed = reinterpret_cast<volatile uint32_t*>(region.bytes.get());
    for (size_t i = 0; !stop.stop_requested(); i = (i + 7919) % messages.size()) {
      listed[i] = 0xfffffff0;
      listed[i] = messages[i].size();
    }
  });
  const std::string bytes = RandomBytes(6400, 3);
  for (const v1::Algorithm algorithm :
       {v1::ALGORITHM_SHA256, v1::ALGORITHM_KECCAK256, v1::ALGORITHM_BLAKE3}) {
    request.mutable_pipeline(0)->mutable_hash()->set_algorithm(algorithm);
    const grpc::Status status = Stream(std::vector(kSanitized ? 2 : 20, request)).status;
    EXPECT_TRUE(status.ok() || status.error_code() == grpc::INVALID_ARGUMENT);
    EXPECT_EQ(Stream({PackedRequest(bytes)}).answers, Messages{Digests(kSha256d, Split(bytes, 64))});
  }
  EXPECT_TRUE(ComesToRest());
}

}  // namespace
}  // namespace hashmesh::test
