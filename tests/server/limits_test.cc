// What happens past each limit, and how much memory the real process can be made to take.
#include <arpa/inet.h>
#include <poll.h>

#include <deque>
#include <future>

#include "common/file_descriptor.h"
#include "device/host/host_memory.h"
#include "server/side_calls.h"
#include "tests/server/flood.h"
#include "tests/server/index_fixture.h"
#include "tests/server/process_fixture.h"
#include "tests/server/silent_call.h"

namespace hashmesh::test {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

class Limits : public IndexTest {};
HASHMESH_TEST_BACK_ENDS(Limits);

TEST_P(Limits, ARequestThatIsTooLargeFailsAfterTheEarlierAnswersWhetherOrNotItIsCompressed) {
  options_.limits.request_bytes = kMiB;
  Restart();
  const auto stub = NewStub();
  const std::string bytes = RandomBytes(kMiB / 4, 1) + std::string(kMiB / 2, 'a');
  for (const grpc_compression_algorithm algorithm :
       {GRPC_COMPRESS_NONE, GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP}) {
    OpenCall call;
    call.context.set_compression_algorithm(algorithm);
    call.stream = stub->HashStream(&call.context);
    call.stream->Write(PackedRequest(bytes, 4096));
    call.stream->Write(PackedRequest(std::string(kMiB, 'a'), 4096));
    EXPECT_EQ(call.ReadAnswer(), Digests(kSha256d, Split(bytes, 4096)));
    EXPECT_THAT(call.Finish(), FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-request-bytes"));

    grpc::ClientContext context;
    context.set_compression_algorithm(algorithm);
    v1::CreateIndexRequest request;
    request.set_name(std::string(200, 'a' + algorithm));
    v1::CreateIndexResponse response;
    EXPECT_THAT(client().stub().CreateIndex(&context, request, &response), Succeeds());
  }
}

TEST_P(Limits, ANameThatIsNotUtf8IsRefusedByItsField) {
  for (const std::string method : {"CreateIndex", "DropIndex", "Apply"}) {
    EXPECT_THAT(CallRaw(Connect(), "/hashmesh.v1.IndexService/" + method, "\x0A\x02\xC3("),
                FailsWith(grpc::INVALID_ARGUMENT,
                          method == "Apply" ? "index: it is not UTF-8" : "name: it is not UTF-8"));
  }
}

TEST_P(Limits, ACallsWorkIsAddedUpOverItsRequestsAndStages) {
  options_.limits.call_hashes = 24;
  Restart();
  const v1::HashRequest request =
      Parse(kSha256dStage + "pipeline { hash { algorithm: 1 iterations: 4 } } texts: ['a', 'b']");
  EXPECT_TRUE(Stream({request, request}).status.ok());
  const Exchange exchange = Stream({request, request, request});
  EXPECT_EQ(exchange.answers.size(), 2);
  EXPECT_THAT(exchange.status, FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-call-hashes"));
}

TEST_P(Limits, CallsCountFromTheirStartAndSoDoTheirStages) {
  options_.limits.streams = 2;
  Restart();
  const auto stub = NewStub();
  const auto first = Open(*stub);
  const v1::HashRequest long_pipeline = Pipeline(std::vector<std::string>(8, "hash { algorithm: 1 }"));
  ASSERT_TRUE(first->Ask(long_pipeline));
  EXPECT_THAT(Stream({long_pipeline}).status,
              FailsWith(grpc::RESOURCE_EXHAUSTED, "stages together (about twice --max-streams)"));
  const std::array silent = {Open(*stub), Open(*stub)};
  EXPECT_TRUE(Eventually([&] { return Metric(R"(hashmesh_calls_total{code="RESOURCE_EXHAUSTED")") == 2; }));
  EXPECT_THAT(HashAbc(Connect()),
              FailsWith(grpc::RESOURCE_EXHAUSTED, "all 2 calls are open (--max-streams)"));
}

TEST_P(Limits, LargeRequestsShareAnAllowanceThatSmallOnesDoNotNeed) {
  options_.limits.queued_bytes = 4 * kMiB;
  Restart();
  const v1::HashRequest large = PackedRequest(std::string(5 * kMiB, 'a'), kMiB);
  EXPECT_TRUE(Stream({large}).status.ok());
  v1::HashRequest endless = Parse(kEndlessRequest);
  endless.set_texts(0, std::string(3 * kMiB, 'a'));
  const auto stub = NewStub();
  const auto call = Open(*stub);
  call->stream->Write(endless);
  ASSERT_TRUE(Eventually([&] { return stats().stages[0].accepted == 5 + uint64_t(endless.texts_size()); }));
  EXPECT_THAT(Stream({large}).status, FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-queued-bytes"));
  EXPECT_TRUE(Stream({PackedRequest(std::string(kMiB, 'a'), kMiB)}).status.ok());
  call->context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return Stream({large}).status.ok(); }));
}

TEST_P(Limits, DeviceMemoryThatIsFullNamesItsFlag) {
  options_.engine.device_bytes = 4 * kMiB;
  Restart();
  EXPECT_THAT(Call({WithGroups(Pipeline({kSort}), {RandomDigests(200'000, 1)})}).status,
              FailsWith(grpc::RESOURCE_EXHAUSTED, "(--device-bytes)"));
}

TEST_P(Limits, AnOpenGroupDoesNotKeepTheMemoryOfTheOneBefore) {
  const auto stub = NewStub();
  const auto call = Open(*stub);
  const v1::HashRequest some = WithGroups(Pipeline({kSort}), {RandomDigests(1100, 1)});
  v1::HashRequest open = some;
  open.clear_group_ends();
  for (int i = 0; i < 60; ++i) ASSERT_EQ(call->Ask(open), "");
  v1::HashRequest closing = some;
  closing.set_group_ends(0, 100);
  ASSERT_EQ(call->Ask(closing).value_or("").size(), 66'100 * 32);
  ASSERT_EQ(call->Ask(open), "");
  EXPECT_TRUE(Eventually([&] { return stats().device_memory.used_bytes < kMiB; }));
}

TEST_P(Limits, ASilentCallIsEndedButNotOneThatWaitsForItsAnswer) {
  options_.limits.idle_seconds = 1;
  Restart();
  const auto stub = NewStub();
  const auto waiting = Open(*stub);
  waiting->stream->Write(Parse(kEndlessRequest));
  const auto never_wrote = Open(*stub);
  const auto fell_silent = Open(*stub);
  ASSERT_TRUE(fell_silent->Ask(PackedRequest("abc", 3)));
  EXPECT_THAT(never_wrote->Finish(), FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-idle-seconds"));
  EXPECT_THAT(fell_silent->Finish(), FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-idle-seconds"));
  EXPECT_EQ(stats().streams, 1);
}

TEST_P(Limits, AStalledCallLosesItsShareAndLaterItsSeat) {
  options_.limits.stall_seconds = 1;
  Restart();
  const std::string bytes = RandomBytes(kMiB, 1);
  const std::string digests = Digests(kSha256d, Split(bytes, 64));
  const auto stub = NewStub();
  Flood comes_back(Open(*stub), PackedRequest(bytes));
  const Flood never_reads(Open(*stub), PackedRequest(bytes));
  ASSERT_TRUE(Eventually([&] { return stats().streams == 2; }));
  ASSERT_TRUE(Eventually([&] { return stats().streams == 0; }));
  EXPECT_THAT(comes_back.ReadToEnd(digests), FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-stall-seconds"));
  EXPECT_TRUE(Eventually([&] { return Metric(R"(hashmesh_calls_total{code="RESOURCE_EXHAUSTED")") == 2; }));
  EXPECT_TRUE(ComesToRest());
}

TEST_P(Limits, AConnectionCarriesOnlySoManyCallsThoughTheyAreSilent) {
  options_.limits.streams = 2;
  Restart();
  const auto channel = Connect();
  ASSERT_TRUE(HashAbc(channel).ok());
  std::deque<SilentCall> calls;
  while (calls.size() < server::CallsPerConnection(options_.limits))
    calls.emplace_back(*channel, "/hashmesh.v1.HashService/Hash");
  auto one_more = std::async(std::launch::async, [&] { return HashAbc(channel); });
  EXPECT_TRUE(HashAbc(Connect()).ok());
  EXPECT_EQ(one_more.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  calls.pop_back();
  EXPECT_TRUE(one_more.get().ok());
}

TEST_P(Limits, OneCallTooManyIsRefusedOnTheConnectionThatHasAllTheOthers) {
  options_.limits.streams = 1;
  Restart();
  const auto channel = Connect();
  const auto stub = v1::HashService::NewStub(channel);
  const auto call = Open(*stub);
  ASSERT_TRUE(call->Ask(PackedRequest("abc", 3)));
  EXPECT_THAT(HashAbc(channel), FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-streams"));
  EXPECT_THAT(IndexClient(channel).Create("map"), Succeeds());
}

constexpr std::array kSideCallPaths = {"/hashmesh.v1.IndexService/ListIndexes",
                                       "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"};

TEST_P(Limits, ASilentCallThatHasNoSeatIsEndedToo) {
  options_.limits.idle_seconds = 1;
  Restart();
  const auto channel = Connect();
  std::deque<SilentCall> calls;
  for (const char* path : kSideCallPaths) calls.emplace_back(*channel, path);
  for (SilentCall& call : calls)
    EXPECT_THAT(call.Finish(), FailsWith(grpc::RESOURCE_EXHAUSTED, "no request for 1 s"));
}

TEST_P(Limits, OnlySoManyCallsMayBeOpenWithoutASeat) {
  const auto channel = Connect();
  for (const char* path : {kSideCallPaths[0], kSideCallPaths[1]}) {
    std::deque<SilentCall> calls;
    // On a slow machine, the first may have been ended for their silence.
    EXPECT_TRUE(Eventually([&] {
      for (uint32_t i = 0; i < server::kMostSideCalls; ++i) calls.emplace_back(*channel, path);
      return CallRaw(channel, path, "").error_message().starts_with("at most 1024 calls");
    }));
    EXPECT_TRUE(HashAbc(channel).ok());
    calls.clear();
    EXPECT_TRUE(Eventually([&] { return CallRaw(channel, path, "").ok(); }));
  }
}

class HttpLimits : public DaemonTest {
 protected:
  // A connection whose request is in the middle of a line that evhttp does not bound.
  [[nodiscard]] FileDescriptor StartRequest() const {
    const std::string& address = daemon_->metrics_address();
    sockaddr_in peer{};
    peer.sin_family = AF_INET;
    peer.sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1)));
    peer.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    FileDescriptor fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (fd.get() < 0) throw std::system_error(errno, std::generic_category(), "socket");
    EXPECT_EQ(connect(fd.get(), reinterpret_cast<sockaddr*>(&peer), sizeof(peer)), 0);
    Send(fd, "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
    return fd;
  }

  static bool Send(const FileDescriptor& fd, const std::string& bytes) {
    return send(fd.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }

  static bool IsClosed(const FileDescriptor& fd) {
    pollfd closed{fd.get(), POLLRDHUP, 0};
    return poll(&closed, 1, 0) == 1;
  }

  [[nodiscard]] bool IsLive() const { return HttpGet(daemon_->metrics_address(), "/livez").code == 200; }
};
HASHMESH_TEST_BACK_ENDS(HttpLimits);

TEST_P(HttpLimits, ARequestThatNeverEndsIsCutOffByItsBytesOrByItsTime) {
  const FileDescriptor slow = StartRequest();
  const FileDescriptor fast = StartRequest();
  const std::string zeros(kMiB, '0');
  int sent = 0;
  while (sent < 16 && Send(fast, zeros)) ++sent;
  EXPECT_LT(sent, 16);
  EXPECT_FALSE(IsClosed(slow));
  EXPECT_TRUE(IsLive());
  EXPECT_TRUE(Eventually([&] { return !Send(slow, "0"); }));
}

TEST_P(HttpLimits, TheOldestConnectionMakesRoomForAProbe) {
  std::vector<FileDescriptor> slow(256);
  for (FileDescriptor& fd : slow) fd = StartRequest();
  EXPECT_TRUE(IsLive());
  EXPECT_TRUE(IsLive());
  EXPECT_TRUE(IsClosed(slow.front()));
  EXPECT_FALSE(IsClosed(slow.back()));
}

TEST(HostMemory, IsTheLeastLimitOfTheProcesssControlGroups) {
  const ScratchFolder root;
  const auto put = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root.path() + path).parent_path());
    WriteWholeFile(root.path() + path, text);
  };
  const uint64_t machine = device::HostMemoryBytes(root.path());
  put("/proc/self/cgroup", "4:memory:/docker/a\n0::/pods/a:b\n");
  put("/sys/fs/cgroup/pods/a:b/memory.max", "max\n");
  EXPECT_EQ(device::HostMemoryBytes(root.path()), machine);
  put("/sys/fs/cgroup/pods/memory.max", "3000000\n");
  EXPECT_EQ(device::HostMemoryBytes(root.path()), 3'000'000);
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(device::HostMemoryBytes(root.path()), 2'000'000);
}

class Memory : public ProcessTest {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer's own memory would be measured";
    ProcessTest::SetUp();
  }

  [[nodiscard]] uint64_t Bytes(const std::string& field) const { return daemon_->Status(field) * 1024; }
};
HASHMESH_TEST_BACK_ENDS(Memory);

TEST_P(Memory, StaysWithinTheFormulaOfTheManual) {
  Start({"--arena-bytes=4MiB", "--device-bytes=16MiB", "--max-region-bytes=0", "--max-transport-bytes=64MiB",
         "--max-queued-bytes=8MiB", "--max-streams=4", "--max-request-bytes=4MiB",
         "--max-batch-messages=65536"});
  constexpr uint64_t kFormula =
      (4 + 16 + 64 + 8) * kMiB + 4 * (32 * kMiB) + 4 * (4 * (4 * kMiB) + 64 * 65'536);
  const uint64_t start = Bytes("VmHWM");
  // Far more than the arena holds, from clients that do not read.
  std::vector<std::unique_ptr<Flood>> floods(8);
  for (auto& flood : floods)
    flood = std::make_unique<Flood>(Open(), PackedRequest(RandomBytes(3 * kMiB / 2, 1)));
  AwaitStalls(4);
  // And 1 GiB of requests that gRPC would hold before the daemon sees them.
  const grpc::Slice huge(std::string(128 * kMiB, '\n'));
  std::vector<std::future<grpc::Status>> calls(8);
  for (auto& call : calls)
    call = std::async(std::launch::async, [&] {
      return CallRaw(NewChannel(daemon_->address()), "/hashmesh.v1.HashService/Hash", huge);
    });
  // Later versions of gRPC also turn connections away.
  for (auto& call : calls)
    EXPECT_THAT(call.get().error_code(), ::testing::AnyOf(grpc::RESOURCE_EXHAUSTED, grpc::UNAVAILABLE));
  EXPECT_LT(Bytes("VmHWM") - start, kFormula);
  floods.clear();
  EXPECT_TRUE(Eventually([&] { return HashAbc(NewChannel(daemon_->address())).ok(); }));
}

TEST_P(Memory, IsNotTakenByInflatingARequestPastItsLimit) {
  Start({"--max-request-bytes=1MiB"});
  const uint64_t start = Bytes("VmHWM");
  grpc::ClientContext context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::HashResponse response;
  EXPECT_THAT(stub_->Hash(&context, PackedRequest(std::string(64 * kMiB, '\0')), &response),
              FailsWith(grpc::RESOURCE_EXHAUSTED, "--max-request-bytes"));
  EXPECT_LT(Bytes("VmHWM") - start, 16 * kMiB);
}

TEST_P(Memory, AndThreadsLevelOffOverManyShortCalls) {
  Start({});
  const auto round = [&] {
    for (int connection = 0; connection < 20; ++connection) {
      const auto channel = NewChannel(daemon_->address());
      for (int call = 0; call < 100; ++call) ASSERT_TRUE(HashAbc(channel).ok());
      EXPECT_EQ(CheckHealth(channel), "SERVING");
    }
  };
  round();
  const uint64_t warm_bytes = Bytes("VmRSS");
  const uint64_t warm_threads = daemon_->Status("Threads");
  round();
  round();
  // A call that was kept would take some 3 KiB.
  EXPECT_LT(Bytes("VmRSS"), warm_bytes + 6 * kMiB);
  EXPECT_TRUE(Eventually([&] { return daemon_->Status("Threads") <= warm_threads + 8; }));
}

}  // namespace
}  // namespace hashmesh::test
