// What the library puts on the wire, and what it makes of a daemon that breaks the contract.
#include <atomic>
#include <future>
#include <latch>
#include <mutex>
#include <optional>
#include <set>

#include "hashmesh/client.h"
#include "tests/client/matchers.h"
#include "tests/client/scripted_service.h"
#include "tests/support/back_ends.h"

namespace hashmesh {
namespace {

using Call = ScriptedService::Call;
using absl::StatusCode;

size_t FinishedMessages(const v1::HashRequest& request) {
  const v1::Packed& packed = request.packed();
  const size_t count =
      packed.message_size() == 0 ? packed.sizes_size() : packed.data().size() / packed.message_size();
  return count - (request.last_message_continues() ? 1 : 0);
}

class Wire : public testing::Test {
 protected:
  Stream Open(ScriptedService::Script script, size_t connections = 1, const StreamOptions& options = {}) {
    service_.emplace(std::move(script));
    const Client client = Value(Client::Connect({.server = service_->address(), .connections = connections}));
    const auto count = [this](const Results& results) {
      results_ += results.digests.size();
      return absl::OkStatus();
    };
    return client.Open(HashPipeline(v1::ALGORITHM_SHA256), count, options);
  }

  // Sends three messages in one request to a daemon that answers with `responses` and then ends with
  // `status`.
  absl::Status Exchange(const std::vector<v1::HashResponse>& responses, const grpc::Status& status = {}) {
    Stream stream = Open([=](const std::string&, Call& call) {
      v1::HashRequest request;
      call.Read(&request);
      for (const v1::HashResponse& response : responses) call.Write(response);
      return status;
    });
    const Buffer buffer = Value(stream.Borrow(3));
    stream.Send(buffer, {.data = buffer.view(), .message_size = 1}).IgnoreError();
    return stream.Finish();
  }

  // Answers every request rightly, after showing it to `see`.
  static ScriptedService::Script Answering(
      const std::function<void(const std::string&, const v1::HashRequest&)>& see) {
    return [see](const std::string& peer, Call& call) {
      for (v1::HashRequest request; call.Read(&request);) {
        see(peer, request);
        call.Write(ScriptedService::Answer(FinishedMessages(request)));
      }
      return grpc::Status::OK;
    };
  }

  size_t results() const { return results_; }

 private:
  std::atomic<size_t> results_ = 0;
  std::optional<ScriptedService> service_;
};

TEST_F(Wire, AnAnswerMayComeInSeveralResponses) {
  EXPECT_OK(Exchange(
      {ScriptedService::Answer(2, true), ScriptedService::Answer(0, true), ScriptedService::Answer(1)}));
  EXPECT_EQ(results(), 3);
}

TEST_F(Wire, AnAnswerWithTheWrongCountNeverReachesTheHandler) {
  EXPECT_THAT(Exchange({ScriptedService::Answer(2)}), Fails(StatusCode::kDataLoss, "2 results where 3"));
  EXPECT_THAT(Exchange({ScriptedService::Answer(4)}), Fails(StatusCode::kDataLoss, "4 results where 3"));
  EXPECT_THAT(Exchange({ScriptedService::Answer(4, true)}),
              Fails(StatusCode::kDataLoss, "4 results where 3"));
  v1::HashResponse short_of_bytes = ScriptedService::Answer(3);
  short_of_bytes.mutable_digests()->pop_back();
  EXPECT_THAT(Exchange({short_of_bytes}), Fails(StatusCode::kDataLoss, "95 bytes"));
  EXPECT_EQ(results(), 0);
}

TEST_F(Wire, AMissingOrExtraAnswerFailsTheStreamThoughTheCallEndsWell) {
  EXPECT_THAT(Exchange({}), Fails(StatusCode::kDataLoss, "unanswered"));
  EXPECT_THAT(Exchange({ScriptedService::Answer(3), ScriptedService::Answer(0)}),
              Fails(StatusCode::kDataLoss, "never sent"));
}

TEST_F(Wire, AFailureAfterTheLastAnswerStillFailsFinish) {
  EXPECT_THAT(Exchange({ScriptedService::Answer(3)}, {grpc::UNAVAILABLE, "draining"}),
              Fails(StatusCode::kUnavailable, "draining"));
  EXPECT_EQ(results(), 3);
}

TEST_F(Wire, ASenderStopsAtAFullWindowUntilItIsCancelled) {
  constexpr size_t kWindow = 3;
  std::latch window_full(kWindow);
  Stream stream = Open(
      [&](const std::string&, Call& call) {
        for (v1::HashRequest request; call.Read(&request);) window_full.count_down();
        return grpc::Status::OK;
      },
      1, {.batches_in_flight = kWindow});
  const Buffer buffer = Value(stream.Borrow(1));
  auto sent = std::async(std::launch::async, [&] {
    size_t count = 0;
    while (stream.Send(buffer, {.data = buffer.view(), .message_size = 1}).ok()) ++count;
    return count;
  });
  window_full.wait();
  stream.Cancel();
  EXPECT_LE(sent.get(), kWindow);
  EXPECT_THAT(stream.Finish(), Fails(StatusCode::kCancelled));
}

TEST_F(Wire, RequestsKeepWithinTheDaemonsLimitsWhateverTheOptionsSay) {
  Stream stream = Open(Answering([](const std::string&, const v1::HashRequest& request) {
                         EXPECT_LE(FinishedMessages(request), 1000);
                         EXPECT_LE(request.ByteSizeLong(), ScriptedService::kRequestBytes);
                       }),
                       1, {.batch_bytes = size_t{1} << 30});
  const Buffer buffer = Value(stream.Borrow(3 * ScriptedService::kRequestBytes));
  ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = buffer.size()}));
  ASSERT_OK(stream.Send(buffer, {.data = buffer.view().substr(0, 2500), .message_size = 1}));
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(results(), 2501);
}

TEST_F(Wire, ALongMessageIsCutAtMultiplesOf64KiBAndStaysOnOneConnection) {
  std::mutex mutex;
  std::set<std::string> peers;
  Stream stream = Open(Answering([&](const std::string& peer, const v1::HashRequest& request) {
                         if (!request.last_message_continues()) return;
                         EXPECT_EQ(request.packed().data().size() % 65536, 0);
                         const std::scoped_lock lock(mutex);
                         peers.insert(peer);
                       }),
                       4);
  ASSERT_OK(stream.Add("a short message first"));
  const std::string part(1000, 'x');
  for (int i = 0; i < 20'000; ++i) ASSERT_OK(stream.AddPart(part));
  ASSERT_OK(stream.Add(""));
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(results(), 2);
  EXPECT_EQ(peers.size(), 1);
}

TEST_F(Wire, ABusyStreamUsesEveryConnection) {
  constexpr size_t kConnections = 3;
  std::latch all_busy(kConnections);
  std::mutex mutex;
  std::set<std::string> peers;
  Stream stream = Open(Answering([&](const std::string& peer, const v1::HashRequest&) {
                         all_busy.arrive_and_wait();
                         const std::scoped_lock lock(mutex);
                         peers.insert(peer);
                       }),
                       kConnections);
  const Buffer buffer = Value(stream.Borrow(1));
  for (size_t i = 0; i < kConnections; ++i) {
    ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 1}));
  }
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(peers.size(), kConnections);
}

TEST_F(Wire, AddedMessagesOfOneSizeTravelAsOneBatchWithoutTheirSizes) {
  std::atomic<size_t> requests = 0;
  Stream stream = Open(Answering([&](const std::string&, const v1::HashRequest& request) {
                         EXPECT_EQ(request.packed().message_size(), 4);
                         ++requests;
                       }),
                       1, {.max_wait = std::chrono::hours(1)});
  for (int i = 0; i < 1000; ++i) ASSERT_OK(stream.Add("four"));
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(requests, 1);
}

TEST(Connect, ADaemonWhoseRegionSocketIsOutOfReachIsUsedThroughTheSocket) {
  const ScriptedService service({}, testing::TempDir() + "no-such-folder/regions");
  const Client client = Value(Client::Connect({.server = service.address()}));
  EXPECT_THAT(client.shared_memory(), Fails(StatusCode::kNotFound, "region socket"));
  EXPECT_FALSE(Value(client.CreateBuffer(1 << 20)).shared());
  EXPECT_THAT(Client::Connect({.server = service.address(), .transport = Transport::kShared}).status(),
              Fails(StatusCode::kNotFound, "cannot share memory"));
}

TEST(Connect, AnAddressWithNoDaemonIsNamedInTheError) {
  const std::string address = "unix:" + testing::TempDir() + "no-such-folder/grpc";
  EXPECT_THAT(Client::Connect({.server = address}).status(), Fails(StatusCode::kUnavailable, address));
}

}  // namespace
}  // namespace hashmesh
