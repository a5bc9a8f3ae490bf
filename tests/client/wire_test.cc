// What the library puts on the wire, and what it makes of a daemon that breaks the contract.
#include <atomic>
#include <future>
#include <latch>
#include <mutex>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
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
    return client.Open(Value(ParsePipeline(pipeline_)), count, options);
  }

  // Sends three messages in one request, with `group_ends_`, to a daemon that answers with `responses` and
  // then ends with `status`.
  absl::Status Exchange(const std::vector<v1::HashResponse>& responses, const grpc::Status& status = {}) {
    Stream stream = Open([=](const std::string&, Call& call) {
      v1::HashRequest request;
      call.Read(&request);
      for (const v1::HashResponse& response : responses) call.Write(response);
      return status;
    });
    const Buffer buffer = Value(stream.Borrow(3));
    stream.Send(buffer, {.data = buffer.view(), .message_size = 1, .group_ends = group_ends_}).IgnoreError();
    return stream.Finish();
  }

  // `count` digests of zeros, and the other `fields`.
  static v1::HashResponse Answer(size_t count, const std::string& fields) {
    v1::HashResponse response = ScriptedService::Answer(count);
    response.MergeFrom(FromText<v1::HashResponse>(fields));
    return response;
  }

  void ExpectLoss(const std::vector<v1::HashResponse>& responses, const std::string& cause) {
    EXPECT_THAT(Exchange(responses), Fails(StatusCode::kDataLoss, cause));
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

  std::string pipeline_ = "sha256";
  std::vector<uint64_t> group_ends_;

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
              Fails(StatusCode::kDataLoss, "4 results where at most 3"));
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

TEST_F(Wire, AFiltersResultsMustAscendWithinTheirRequest) {
  pipeline_ = "sha256 | below " + std::string(64, '7') + " order=big";
  EXPECT_OK(Exchange({Answer(0, "")}));
  EXPECT_OK(Exchange({Answer(1, "positions: 0 more: true"), Answer(1, "positions: 2")}));
  ExpectLoss({Answer(1, "positions: 1 more: true"), Answer(1, "positions: 1")}, "position 1 out of turn");
  ExpectLoss({Answer(1, "positions: 3")}, "position 3 out of turn");
  ExpectLoss({Answer(2, "positions: 0")}, "1 positions where 2");
  ExpectLoss({Answer(4, "")}, "4 results where at most 3");
  ExpectLoss({Answer(0, "group_ends: 0")}, "1 group ends where 0");
  ExpectLoss({Answer(0, ""), Answer(0, "")}, "never sent");
}

TEST_F(Wire, EachGroupMustGetItsEndAndItsOwnResults) {
  pipeline_ = "sha256 | smallest 1";
  group_ends_ = {2, 2, 3};
  const v1::HashResponse first = Answer(1, "positions: 1 more: true");
  EXPECT_OK(Exchange({first, Answer(1, "positions: 2 group_ends: [0, 0, 1]")}));
  ExpectLoss({first, first, Answer(0, "group_ends: [0, 0, 0]")}, "2 results in a group where 1");
  ExpectLoss({Answer(1, "positions: 2 group_ends: [0, 0, 1]")}, "1 results where 2");
  ExpectLoss({Answer(2, "positions: [1, 2] group_ends: [1, 2]")}, "2 group ends where 3");
  ExpectLoss({Answer(2, "positions: [1, 2] group_ends: [1, 1, 3]")}, "group end 3 out of turn");
  ExpectLoss({Answer(2, "positions: [2, 1] group_ends: [1, 1, 2]")}, "position 2 in group 0");

  pipeline_ = "sha256 | below " + std::string(64, '7') + " order=big | sort";
  EXPECT_OK(Exchange({Answer(0, "group_ends: [0, 0, 0]")}));
  ExpectLoss({Answer(1, "positions: 2 group_ends: [0, 0, 0]")}, "a group that is still open");
}

TEST_F(Wire, ALostOrDoubledProofFlagOrEmittedDigestFailsTheStream) {
  pipeline_ = "sha256d emit | merkle bitcoin prove=1";
  group_ends_ = {3};
  const std::string digest(32, 'd');
  const v1::HashResponse emitted =
      Answer(0, absl::StrCat("more: true message_digests: '", digest, digest, digest, "'"));
  const std::string proof = "proofs { position: 1 leaf: '" + digest + "' } ";
  EXPECT_OK(Exchange({emitted, Answer(1, proof + "group_ends: 1 mutated_groups: 0")}));
  ExpectLoss({Answer(1, proof + "group_ends: 1")}, "0 digests of messages where 3");
  ExpectLoss({emitted, emitted}, "3 digests of messages where at most 0");
  ExpectLoss({emitted, Answer(1, "group_ends: 1")}, "0 proofs where 1");
  ExpectLoss({emitted, Answer(1, proof + proof + "group_ends: 1")}, "a proof of position 1 out of turn");
  ExpectLoss({emitted, Answer(1, "group_ends: 1 mutated_groups: [0, 0]")}, "mutated group 0 out of turn");
}

TEST_F(Wire, GroupsTravelInFullRequestsOnOneConnection) {
  pipeline_ = "merkle rfc6962 leaves=data";
  std::atomic<size_t> calls = 0;
  std::atomic<size_t> requests = 0;
  Stream stream = Open(
      [&](const std::string&, Call& call) {
        ++calls;
        for (v1::HashRequest request; call.Read(&request); ++requests) {
          EXPECT_LE(request.group_ends_size(), 1000);
          v1::HashResponse response = ScriptedService::Answer(request.group_ends_size());
          for (int root = 1; root <= request.group_ends_size(); ++root) response.add_group_ends(root);
          call.Write(response);
        }
        return grpc::Status::OK;
      },
      4, {.max_wait = std::chrono::hours(1)});
  for (int i = 0; i < 100'000; ++i) {
    ASSERT_TRUE(i % 2 == 0 || stream.Add("leaf").ok());
    ASSERT_TRUE(stream.EndGroup().ok());
  }
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(results(), 100'000);
  EXPECT_EQ(calls, 1);
  EXPECT_LE(requests, 120);
}

TEST_F(Wire, AfterTheLastAnswerARefusalStillFailsFinishButABreakDoesNot) {
  EXPECT_THAT(Exchange({ScriptedService::Answer(3)}, {grpc::INVALID_ARGUMENT, "late"}),
              Fails(StatusCode::kInvalidArgument, "late"));
  EXPECT_OK(Exchange({ScriptedService::Answer(3)}, {grpc::UNAVAILABLE, "draining"}));
  EXPECT_EQ(results(), 6);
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

TEST_F(Wire, EveryConnectionKeepsSendingWhileTheOldestAnswerIsAwaited) {
  constexpr size_t kRequests = 12;
  std::latch all_sent(kRequests);
  Stream stream = Open(
      [&](const std::string&, Call& call) {
        size_t requests = 0;
        for (v1::HashRequest request; call.Read(&request); ++requests) all_sent.count_down();
        all_sent.wait();
        for (; requests != 0; --requests) call.Write(ScriptedService::Answer(1));
        return grpc::Status::OK;
      },
      3);
  const Buffer buffer = Value(stream.Borrow(kRequests << 20));
  ASSERT_OK(stream.Send(buffer, {.data = buffer.view(), .message_size = 1 << 20}));
  all_sent.wait();
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(results(), kRequests);
}

TEST_F(Wire, FinishEndsTheInputWithoutWaitingForAnAnswer) {
  Stream stream = Open([](const std::string&, Call& call) {
    for (v1::HashRequest request; call.Read(&request);) {
    }
    call.Write(ScriptedService::Answer(1));
    return grpc::Status::OK;
  });
  ASSERT_OK(stream.Add("one"));
  EXPECT_OK(stream.Finish());
  EXPECT_EQ(results(), 1);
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
