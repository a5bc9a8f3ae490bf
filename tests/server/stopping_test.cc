// How the real process ends: on a signal, and when its device fails.
#include <csignal>
#include <deque>

#include "tests/server/flood.h"
#include "tests/server/index_fixture.h"
#include "tests/server/process_fixture.h"
#include "tests/server/silent_call.h"

namespace hashmesh::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class Drain : public ProcessTest {
 protected:
  void Terminate() {
    daemon_->Signal(SIGTERM);
    ASSERT_TRUE(Eventually([&] { return Probe("/readyz") != 200; }));
  }

  // The daemon waits for its clients to close their connections, and gRPC sees to an idle one only now and
  // then.
  int ExitCode() {
    EXPECT_TRUE(Eventually([&] {
      channel_->WaitForStateChange(GRPC_CHANNEL_READY,
                                   std::chrono::system_clock::now() + std::chrono::milliseconds(50));
      return Probe("/livez") != 200;
    }));
    return daemon_->ExitCode();
  }

  const std::string bytes_ = RandomBytes(size_t{256} << 10, 1);
  const std::string digests_ = Digests(kSha256d, Split(bytes_, 64));
};
HASHMESH_TEST_BACK_ENDS(Drain);

TEST_P(Drain, ReportsNotReadyAtOnceAndServesThroughItsDelay) {
  Start({"--drain-delay=600"});
  EXPECT_EQ(Probe("/readyz"), 200);
  EXPECT_EQ(Metric("hashmesh_ready"), 1);
  EXPECT_EQ(Probe("/ready"), 404);
  const auto call = Open();
  Terminate();
  EXPECT_EQ(Probe("/readyz"), 503);
  EXPECT_EQ(Probe("/livez"), 200);
  EXPECT_EQ(Metric("hashmesh_ready"), 0);
  EXPECT_TRUE(Eventually([&] { return CheckHealth(channel_) == "NOT_SERVING"; }));
  EXPECT_EQ(call->Ask(PackedRequest(bytes_)), digests_);
  EXPECT_TRUE(HashAbc(NewChannel(daemon_->address())).ok());
}

TEST_P(Drain, AnswersEveryBatchThatItAcceptedAndRefusesTheRest) {
  Start({"--drain-timeout=600"});
  Flood flood(Open(), PackedRequest(bytes_));
  const auto idle = Open();
  ASSERT_TRUE(idle->Ask(Parse(kSha256dStage)));
  AwaitStalls(1);
  const double accepted = Metric("hashmesh_accepted_total");
  Terminate();
  EXPECT_THAT(idle->Finish(), FailsWith(grpc::UNAVAILABLE, "stopping"));
  // One call may meet gRPC's own shutdown halfway, and be cancelled.
  grpc::Status late = HashAbc(channel_);
  if (late.error_code() == grpc::CANCELLED) late = HashAbc(channel_);
  EXPECT_EQ(late.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(flood.ReadToEnd(digests_), FailsWith(grpc::UNAVAILABLE, "stopping"));
  EXPECT_GE(flood.answers() * digests_.size() / 32, accepted);
  EXPECT_EQ(ExitCode(), 0);
}

TEST_P(Drain, GivesNoRootForAnOpenGroup) {
  Start({});
  const Messages leaves = RandomDigests(5, 1);
  const v1::HashRequest pipeline = Pipeline({Merkle("RFC6962")});
  v1::HashRequest request = WithGroups(pipeline, {leaves, leaves});
  request.mutable_group_ends()->RemoveLast();
  const auto call = Open();
  EXPECT_EQ(call->Ask(request), Model(pipeline, {leaves}).results.digests());
  Terminate();
  EXPECT_FALSE(call->ReadAnswer());
  EXPECT_THAT(call->Finish(), FailsWith(grpc::UNAVAILABLE, "stopping"));
  EXPECT_EQ(ExitCode(), 0);
}

TEST_P(Drain, EndsThoughAClientNeverReadsAndAnothersWorkNeverEnds) {
  Start({"--drain-timeout=1"});
  Flood flood(Open(), PackedRequest(bytes_));
  AwaitStalls(1);
  const auto endless = Open();
  endless->stream->Write(Parse(kEndlessRequest));
  endless->stream->WritesDone();
  ASSERT_TRUE(Eventually([&] { return Metric("hashmesh_open_streams") == 2; }));
  Terminate();
  EXPECT_EQ(ExitCode(), 0);
  EXPECT_EQ(endless->Finish().error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(flood.ReadToEnd(digests_).error_code(), grpc::UNAVAILABLE);
}

TEST_P(Drain, LeavesADurableIndexWithJustWhatItAnswered) {
  constexpr uint64_t kStep = 100;
  const ScratchFolder data;
  Start({"--data-dir", data.path(), "--drain-timeout=600"});
  const IndexClient indexes(channel_);
  ASSERT_THAT(indexes.Create("map"), Succeeds());
  grpc::ClientContext context;
  const auto stream = indexes.stub().ApplyStream(&context);
  std::jthread writer([&] {
    for (uint64_t key = 0;
         stream->Write(Request("map", kInsert, Range(key, key + kStep), Range(key, key + kStep)));)
      key += kStep;
  });
  uint64_t answered = 0;
  for (v1::ApplyResponse response; stream->Read(&response);) {
    answered += response.count();
    if (answered == 10 * kStep) daemon_->Signal(SIGINT);
  }
  writer.join();
  EXPECT_THAT(stream->Finish(), FailsWith(grpc::UNAVAILABLE, "stopping"));
  EXPECT_EQ(ExitCode(), 0);

  Start({"--data-dir", data.path()});
  EXPECT_EQ(IndexClient(channel_).List().at("map").keys(), answered);
  EXPECT_EQ(IndexClient(channel_).Read("map", {0, answered - 1, answered}),
            (IndexModel{{0, 0}, {answered - 1, answered - 1}}));
}

TEST_P(Drain, FinishesTheChangesToIndexesThatItTookAndRefusesTheRest) {
  const ScratchFolder data;
  Start({"--data-dir", data.path(), "--drain-timeout=600"});
  std::vector<std::string> created;
  {
    std::deque<SilentCall> calls;
    for (char name = 'a'; name <= 'z'; ++name)
      calls.emplace_back(*channel_, "/hashmesh.v1.IndexService/CreateIndex");
    for (char name = 'a'; name < 'z'; ++name) calls[name - 'a'].Send({'\x0A', '\x01', name});
    ASSERT_TRUE(Eventually([&] { return !IndexClient(channel_).Names().empty(); }));
    Terminate();
    for (char name = 'a'; name < 'z'; ++name) {
      const grpc::Status status = calls[name - 'a'].Finish();
      if (status.ok()) created.emplace_back(1, name);
      EXPECT_THAT(status, ::testing::AnyOf(Succeeds(), FailsWith(grpc::UNAVAILABLE, "stopping")));
    }
    EXPECT_THAT(calls.back().Finish(), FailsWith(grpc::UNAVAILABLE, "stopping"));
  }
  EXPECT_EQ(ExitCode(), 0);

  Start({"--data-dir", data.path()});
  EXPECT_EQ(IndexClient(channel_).Names(), created);
}

class Faults : public ProcessTest {
 protected:
  void StartWith(const std::string& fault, std::vector<std::string> flags = {}) {
    flags.emplace_back("--self-test-period=0.05");
    Start(flags, {"env", "FAULT=" + fault, SiblingProgram("hashmesh-faulty-daemon")});
  }

  void ExpectFatal(const std::string& fault, const std::string& logged) {
    StartWith(fault);
    const auto call = Open();
    ASSERT_EQ(call->Ask(PackedRequest("abc", 3)), Digest(kSha256d, "abc"));
    daemon_->Signal(SIGUSR1);
    EXPECT_THAT(call->Finish(), FailsWith(grpc::UNAVAILABLE, "device has failed"));
    EXPECT_NE(Probe("/readyz"), 200);
    EXPECT_NE(Probe("/livez"), 200);
    EXPECT_EQ(daemon_->ExitCode(), 1);
    EXPECT_THAT(daemon_->Log(), HasSubstr(logged));
  }

  // The nodes start again after each.
  void AwaitSelfTests(int count) {
    const std::string series = R"(hashmesh_starts_total{device="cpu"})";
    const double goal = Metric(series) + count;
    ASSERT_TRUE(Eventually([&] { return Metric(series) >= goal || HasFailure(); }));
  }
};
HASHMESH_TEST_BACK_ENDS(Faults);

TEST_P(Faults, AnErrorOfTheDeviceFailsTheCallsAndEndsTheProcess) {
  ExpectFatal("error", "illegal memory access");
}

TEST_P(Faults, AWrongAnswerFailsTheCallsAndEndsTheProcess) { ExpectFatal("flip", "wrong SHA-256 digest"); }

TEST_P(Faults, AMeshThatHangsFailsTheCallsAndEndsTheProcess) { ExpectFatal("hang", "no progress"); }

TEST_P(Faults, ACallWhoseWorkIsOnTheMeshWhenItHangsFailsToo) {
  StartWith("hang");
  const auto call = Open();
  call->stream->Write(Parse(kEndlessRequest));
  ASSERT_TRUE(Eventually([&] { return Metric("hashmesh_open_streams") == 1; }));
  daemon_->Signal(SIGUSR1);
  EXPECT_THAT(call->Finish(), FailsWith(grpc::UNAVAILABLE, "device has failed"));
  EXPECT_EQ(daemon_->ExitCode(), 1);
}

TEST_P(Faults, ADeviceThatIsWrongFromTheStartNeverServes) {
  StartWith("flip-at-once");
  ASSERT_EQ(daemon_->address(), "");
  EXPECT_EQ(daemon_->ExitCode(), 1);
  EXPECT_THAT(daemon_->Log(), HasSubstr("self-test"));
}

TEST_P(Faults, AreNotSeenInALongChainAStalledClientAFullDaemonOrAStoppedProcess) {
  StartWith("none", {"--max-streams=2", "--arena-bytes=1MiB"});
  const Flood flood(Open(), PackedRequest(RandomBytes(size_t{256} << 10, 1)));
  const auto endless = Open();
  endless->stream->Write(Parse(kEndlessRequest));
  ASSERT_TRUE(Eventually([&] { return Metric("hashmesh_open_streams") == 2; }));
  daemon_->Signal(SIGSTOP);
  std::this_thread::sleep_for(std::chrono::milliseconds(1200));  // For longer than a hang may last.
  daemon_->Signal(SIGCONT);
  AwaitSelfTests(25);
  EXPECT_EQ(Probe("/readyz"), 200);
  EXPECT_THAT(daemon_->Log(), Not(HasSubstr("failed")));
}

TEST_P(Faults, AreLookedForWithoutCountingARecordOrKeepingTheNodesResident) {
  StartWith("none");
  AwaitSelfTests(3);
  for (const char* counter :
       {"hashed_total", "accepted_total", "cancelled_total", "waiting_records", "calls_total"})
    EXPECT_EQ(Metric(std::string("hashmesh_") + counter), 0) << counter;
  // The self-tests come more often than idle nodes would park by themselves.
  EXPECT_TRUE(Eventually([&] { return Metric("hashmesh_resident") == 0; }));
}

}  // namespace
}  // namespace hashmesh::test
