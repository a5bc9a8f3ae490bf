#include "server/health_service.h"

#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>

#include "common/status.h"
#include "health.pb.h"
#include "server/call_context.h"
#include "server/side_calls.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

using grpc::ByteBuffer;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

// For each method. Each call can leave a window of unread bytes with the daemon, even one of Check, by taking
// no answer.
constexpr size_t kMostStrangers = 64;

bool IsKnown(const std::string& service) {
  return service.empty() || service == "hashmesh.v1.HashService" || service == "hashmesh.v1.IndexService";
}

}  // namespace

// A call of Check or of Watch. It deletes itself.
class HealthService::Probe : public grpc::ServerBidiReactor<ByteBuffer, HealthCheckResponse> {
 public:
  Probe(HealthService& service, bool watches, bool stranger)
      : service_(service), watches_(watches), stranger_(stranger), asked_(stranger) {
    const std::scoped_lock lock(service_.mutex_);
    service_.probes_.insert(this);
    if (const size_t most = stranger_ ? kMostStrangers : kMostSideCalls; ++open() > most)
      end_ = Exhausted("at most ", most, " calls of this method may be open",
                       stranger_ ? " without a token" : "");
    if (!asked_ && !end_) StartRead(&request_);
    Advance();
  }

  // Starts the write or the finish that is due. Needs the mutex.
  void Advance() {
    if (writing_ || finished_) return;
    const auto status = !known_                              ? HealthCheckResponse::SERVICE_UNKNOWN
                        : service_.state_ == State::kServing ? HealthCheckResponse::SERVING
                                                             : HealthCheckResponse::NOT_SERVING;
    if (!end_ && asked_ && response_.status() != status) {
      response_.set_status(status);
      (watches_ ? writing_ : finished_) = true;
      return watches_ ? StartWrite(&response_) : StartWriteAndFinish(&response_, {}, grpc::Status::OK);
    }
    if (!end_ && watches_ && service_.state_ == State::kClosed) end_ = Draining();
    finished_ = end_.has_value();
    if (finished_) Finish(ToGrpc(*end_));
  }

  // Needs the mutex.
  void CountSecond() {
    if (asked_ || end_) return;
    if (absl::Status status = CheckSilence(++seconds_, service_.limits_); !status.ok())
      end_ = std::move(status);
    Advance();
  }

 private:
  size_t& open() { return service_.open_[stranger_ ? 1 : 0][watches_ ? 1 : 0]; }

  void OnReadDone(bool ok) override {
    HealthCheckRequest request;
    const absl::Status parsed =
        ok ? ParseRequest(request_, service_.limits_, request) : Invalid("no request came");
    request_.Clear();
    const std::scoped_lock lock(service_.mutex_);
    asked_ = true;
    known_ = IsKnown(request.service());
    if (!known_ && !watches_) end_ = absl::NotFoundError("service: this daemon has no such service");
    if (!parsed.ok()) end_ = parsed;
    Advance();
  }

  void OnWriteDone(bool /*ok*/) override {
    const std::scoped_lock lock(service_.mutex_);
    writing_ = false;
    Advance();
  }

  void OnCancel() override {
    const std::scoped_lock lock(service_.mutex_);
    end_ = absl::CancelledError();
    Advance();
  }

  void OnDone() override {
    {
      const std::scoped_lock lock(service_.mutex_);
      service_.probes_.erase(this);
      --open();
    }
    delete this;
  }

  HealthService& service_;
  const bool watches_;
  const bool stranger_;
  ByteBuffer request_;
  HealthCheckResponse response_;  // The last one sent.
  std::optional<absl::Status> end_;
  uint32_t seconds_ = 0;
  bool asked_;
  bool known_ = true;
  bool writing_ = false;
  bool finished_ = false;
};

HealthService::HealthService(const Access& access, const Limits& limits) : access_(access), limits_(limits) {
  for (const bool watches : {false, true}) {
    // gRPC reads nothing for a method that streams both ways until it is asked to.
    AddMethod(new grpc::internal::RpcServiceMethod(watches ? kHealthWatchPath : kHealthCheckPath,
                                                   grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodCallback(watches ? 1 : 0,
                       new grpc::internal::CallbackBidiHandler<ByteBuffer, HealthCheckResponse>(
                           [this, watches](grpc::CallbackServerContext* rpc) {
                             return new Probe(*this, watches, !access_.Check(*rpc).ok());
                           }));
  }
}

void HealthService::Withdraw() { MoveOnTo(State::kWithdrawn); }
void HealthService::Close() { MoveOnTo(State::kClosed); }

void HealthService::CountSecond() {
  const std::scoped_lock lock(mutex_);
  for (Probe* probe : probes_) probe->CountSecond();
}

void HealthService::MoveOnTo(State state) {
  const std::scoped_lock lock(mutex_);
  state_ = std::max(state_, state);
  for (Probe* probe : probes_) probe->Advance();
}

}  // namespace hashmesh::server
