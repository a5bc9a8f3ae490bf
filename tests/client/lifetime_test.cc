// What a client holds in the daemon, and what happens when either of them goes away.
#include <absl/synchronization/notification.h>

#include <set>

#include "tests/client/command_fixture.h"
#include "tests/client/scripted_service.h"

namespace hashmesh {
namespace {

using absl::StatusCode;

class Lifetime : public CommandTest {
 protected:
  double Regions() const { return Metric("hashmesh_regions "); }
  bool DaemonLetsGo() const {
    return test::Eventually([&] { return test::HoldsNothing(stats()) && Regions() == 0; });
  }
};

TEST_P(Lifetime, ASmallJobMakesNoRegion) {
  Collector collector;
  Stream stream = Connect().Open(Sha256(), collector.Handler());
  for (int i = 0; i < 500; ++i) ASSERT_OK(stream.Add("a small message"));
  ASSERT_OK(stream.Flush());
  EXPECT_EQ(Regions(), 0);
}

TEST_P(Lifetime, ALongJobReusesAFewRegionsAndGivesThemBack) {
  constexpr size_t kInFlight = 3;
  {
    Stream stream = Connect().Open(Sha256(), [](const Results&) { return absl::OkStatus(); },
                                   {.batch_bytes = 256 << 10, .batches_in_flight = kInFlight});
    const std::string message(1000, 'm');
    for (int i = 0; i < 50'000; ++i) ASSERT_OK(stream.Add(message));
    ASSERT_OK(stream.Flush());
    EXPECT_GT(Regions(), 0);
    EXPECT_LE(Regions(), (2 * kInFlight) + 2);
  }
  EXPECT_TRUE(DaemonLetsGo());
}

TEST_P(Lifetime, AStreamTakesOverTheIdleRegionsOfEarlierOnesUntilTheyExpire) {
  const Client client = Connect();
  const std::string bytes = test::RandomBytes(1 << 20, 1);
  std::set<std::string> regions;
  constexpr size_t kStreams = 20;
  for (size_t i = 0; i < kStreams; ++i) {
    Collector collector;
    Stream stream = client.Open(Sha256(), collector.Handler());
    const Buffer buffer = Value(stream.Borrow(bytes.size()));
    regions.emplace(buffer.region_id());
    std::ranges::copy(bytes, buffer.data());
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 1024}));
    ASSERT_OK(stream.Finish());
    EXPECT_TRUE(collector.digests() == Expected(v1::ALGORITHM_SHA256, test::Split(bytes, 1024)));
  }
  EXPECT_LT(regions.size(), kStreams / 2);
  EXPECT_TRUE(DaemonLetsGo());
}

TEST_P(Lifetime, TheRegionsOfUnansweredRequestsAreNeverLentAgain) {
  const Client client = Connect();
  std::string abandoned;
  {
    Stream stream = client.Open(HashPipeline(v1::ALGORITHM_SHA3_256, 10'000'000), {});
    const Buffer buffer = Value(stream.Borrow(1 << 20));
    abandoned = buffer.region_id();
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 32}));
  }
  Stream stream = client.Open(Sha256(), {});
  const Buffer buffer = Value(stream.Borrow(1 << 20));
  EXPECT_NE(buffer.region_id(), abandoned);
}

TEST_P(Lifetime, IdleRegionsGiveWayToTheirOwnClientsBuffer) {
  constexpr size_t kQuotaBytes = 8 << 20;
  options_.limits.region_bytes = kQuotaBytes;
  Restart();
  const Client client = Connect(Transport::kShared);
  {
    Stream stream = client.Open(Sha256(), {});
    ASSERT_OK(stream.Borrow(kQuotaBytes / 8).status());
  }
  EXPECT_OK(client.CreateBuffer(kQuotaBytes).status());
}

TEST_P(Lifetime, RequestsWithLargeAnswersTakeTurnsAtAFewRegions) {
  const Client client = Connect(Transport::kShared);
  const Buffer buffer = Value(client.CreateBuffer(size_t{1} << 19));
  Stream stream = client.Open(Sha256(), [](const Results&) { return absl::OkStatus(); });
  for (int i = 0; i < 6; ++i) ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 1}));
  ASSERT_OK(stream.Flush());
  EXPECT_LE(Regions(), 1 + 3);
}

TEST_P(Lifetime, PastTheQuotaAutoFallsBackToTheSocketAndSharedSaysWhy) {
  constexpr size_t kQuotaBytes = 1 << 20;
  options_.limits.region_bytes = kQuotaBytes;
  Restart();
  const Client client = Connect();
  const Buffer inside = Value(client.CreateBuffer(kQuotaBytes));
  const Buffer beyond = Value(client.CreateBuffer(kQuotaBytes));
  EXPECT_TRUE(inside.shared());
  EXPECT_FALSE(beyond.shared());
  EXPECT_THAT(Connect(Transport::kShared).CreateBuffer(1).status(), Fails(StatusCode::kResourceExhausted));

  // No region is left for sizes and digests either.
  Collector collector;
  Stream stream = client.Open(Sha256(), collector.Handler());
  const std::vector<uint32_t> sizes(kQuotaBytes / 128, 128);
  const std::string bytes = test::RandomBytes(kQuotaBytes, 1);
  for (const Buffer& buffer : {inside, beyond}) {
    std::ranges::copy(bytes, buffer.data());
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .sizes = sizes}));
  }
  ASSERT_OK(stream.Finish());
  EXPECT_TRUE(collector.digests() == Expected(v1::ALGORITHM_SHA256, test::Split(bytes + bytes, 128)));
}

TEST_P(Lifetime, AFinishThatIsRefusedARegionStillWaitsForTheHandler) {
  options_.limits.regions = 3;  // For two payloads, and the results of only the first.
  Restart();
  const Client client = Connect(Transport::kShared);
  const Buffer buffer = Value(client.CreateBuffer(1500 * sizeof(Digest)));
  absl::Notification handling;
  absl::Notification finished;
  bool outlived_finish = false;
  {
    const auto handle = [&](const Results& /*results*/) {
      handling.Notify();
      outlived_finish = finished.WaitForNotificationWithTimeout(absl::Milliseconds(200));
      return absl::OkStatus();
    };
    Stream stream = client.Open(Sha256(), handle, {.max_wait = std::chrono::hours(1)});
    ASSERT_OK(stream.Send(buffer, {buffer.view(), sizeof(Digest)}));
    handling.WaitForNotification();
    for (int i = 0; i < 1000; ++i) ASSERT_OK(stream.Add("abc"));
    EXPECT_THAT(stream.Finish(), Fails(StatusCode::kResourceExhausted, "--max-regions"));
    finished.Notify();
  }
  EXPECT_FALSE(outlived_finish);
}

TEST_P(Lifetime, ARegionSocketThatAnotherDaemonHasTakenOverIsNotUsed) {
  options_.region_socket = folder() / "regions";
  Restart();
  const ScriptedService former({}, options_.region_socket);
  EXPECT_THAT(Client::Connect({.server = former.address(), .transport = Transport::kShared}).status(),
              Fails(StatusCode::kFailedPrecondition, "another daemon"));
}

TEST_P(Lifetime, AClientKilledMidBatchLeavesNothingBehindAndDisturbsNoOther) {
  for (const std::string transport : {"shared", "socket"}) {
    // Chains that would take hours, and then an endless flow of quick batches.
    for (const std::string pipeline : {"sha256 iterations=10000000", "sha256"}) {
      SCOPED_TRACE(testing::Message() << pipeline << " by " << transport);
      const uint64_t accepted = stats().stages[0].accepted;
      Launch launch =
          Launching({"--transport", transport, "run", pipeline, "--record-size", "64", "/dev/zero"});
      launch.out_path = "/dev/null";
      Process victim(launch);
      ASSERT_TRUE(test::Eventually([&] { return stats().stages[0].accepted > accepted; }));

      Collector collector;
      const test::Messages messages = test::RandomMessages(4000, 0, 300, accepted);
      {
        Stream bystander = Connect().Open(Sha256(), collector.Handler());
        for (size_t i = 0; i < messages.size(); ++i) {
          ASSERT_OK(bystander.Add(messages[i]));
          if (i == messages.size() / 2) victim.Kill();
        }
        ASSERT_OK(bystander.Finish());
      }
      EXPECT_TRUE(collector.digests() == Expected(v1::ALGORITHM_SHA256, messages));
      EXPECT_TRUE(DaemonLetsGo());
    }
  }
}

TEST_P(Lifetime, DroppingAStreamAbandonsItsWorkAtOnce) {
  {
    Collector collector;
    Stream stream = Connect().Open(HashPipeline(v1::ALGORITHM_SHA3_256, 10'000'000), collector.Handler());
    const Buffer buffer = Value(stream.Borrow(1 << 20));
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 32}));
    ASSERT_TRUE(test::Eventually([&] { return stats().stages[0].accepted > 0; }));
  }
  EXPECT_TRUE(DaemonLetsGo());
}

TEST_P(Lifetime, WithoutRetriesADaemonThatStopsFailsTheStreamAndTheCommand) {
  Collector collector;
  Stream stream =
      Value(Client::Connect({.server = address(), .retry_for = {}})).Open(Sha256(), collector.Handler());
  ASSERT_OK(stream.Add("before"));
  ASSERT_OK(stream.Flush());
  Process run(Launching({"run", "sha256", "--retry-seconds", "0"}));
  run.Write("before\n");
  ASSERT_FALSE(run.ReadLine().empty());
  Process sum(Launching({"sum", "/dev/zero", "--retry-seconds", "0"}));
  ASSERT_TRUE(test::Eventually([&] { return stats().streams == 3; }));

  daemon_.reset();
  stream.Add("after").IgnoreError();
  EXPECT_FALSE(stream.Finish().ok());
  EXPECT_EQ(collector.digests(), Expected(v1::ALGORITHM_SHA256, {"before"}));
  for (const Exit& outcome : {run.Finish("after\n"), sum.Finish()}) {
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, testing::StartsWith("hashmesh: "));
  }
}

HASHMESH_TEST_BACK_ENDS(Lifetime);

}  // namespace
}  // namespace hashmesh
