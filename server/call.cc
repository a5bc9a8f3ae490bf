#include "server/call.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "device/check.h"
#include "server/apply_decoder.h"
#include "server/hash_decoder.h"
#include "server/metrics.h"
#include "server/unpack.h"

namespace hashmesh::server {
namespace {

// A client's first window.
constexpr size_t kSmallResponseBytes = size_t{64} << 10;

std::unique_ptr<Decoder> NewDecoder(const CallContext& context, Method method, Leases& leases) {
  const Decoder::Setting setting{context.engine, context.regions, context.limits, leases, IsUnary(method)};
  if (method == Method::kApply || method == Method::kApplyStream)
    return std::make_unique<ApplyDecoder>(setting);
  return std::make_unique<HashDecoder>(setting);
}

}  // namespace

Call::Call(const CallContext& context, Method method, grpc::CallbackServerContext& rpc)
    : Rpc(context, method, rpc),
      leases_(context.catalog, context.replays),
      decoder_(NewDecoder(context, method, leases_)),
      allowance_(context.calls, context.limits),
      linger_(context.engine.device(), IsUnary(method)) {}

void Call::Begin() {
  leases_.SetHolder(weak_from_this());
  absl::Status admitted = Open(shared_from_this());
  if (admitted.ok()) admitted = allowance_.TakeSeat();
  if (!admitted.ok()) end_status_ = admitted;
  DriveUntilNoEventIsLeft();
}

void Call::OnGone() {
  allowance_.LeaveSeat();
  Close();
}

bool Call::Stop() {
  Signal(kBroken);
  return stopped_.load(std::memory_order_acquire);
}

void Call::OnRequest(grpc::ByteBuffer& request) {
  const absl::Status unpacked = Unpack(request, context_.limits);
  read_bytes_ = request.Length();
  absl::StatusOr<device::Batch> batch = unpacked.ok() ? decoder_->Decode(request) : unpacked;
  request.Clear();
  if (batch.ok()) {
    read_batch_ = *std::move(batch);
  } else {
    read_end_ = batch.status();
  }
  Signal(kRead);
}

void Call::OnEndOfInput() {
  absl::StatusOr<std::optional<device::Batch>> last = decoder_->DecodeEnd();
  read_bytes_ = 0;
  read_end_ = last.status();
  if (last.ok()) read_batch_ = *std::move(last);
  Signal(kRead);
}

void Call::Signal(uint32_t event) {
  if ((events_.fetch_or(event | kDriving, std::memory_order_acq_rel) & kDriving) == 0)
    DriveUntilNoEventIsLeft();
}

void Call::DriveUntilNoEventIsLeft() {
  uint32_t idle = kDriving;
  do {
    const uint32_t events = events_.exchange(kDriving, std::memory_order_acquire);
    if ((events & kSecond) != 0) CountSecond();
    if (!finished_) Drive(events);
    idle = kDriving;
  } while (!events_.compare_exchange_strong(idle, 0, std::memory_order_release, std::memory_order_relaxed));
}

void Call::Drive(uint32_t events) {
  if ((events & kWritten) != 0) writing_ = false;
  if ((events & (kRead | kWritten)) != 0 && !writing_) seconds_waited_ = 0;
  if ((events & kFault) != 0) {
    // Its nodes may never let go of the stream's memory. The process is about to end.
    std::ignore = stream_.release();
    Abort(DeviceFailed());
  }
  if ((events & kBroken) != 0) Abort(absl::CancelledError("the call was cancelled"));
  if ((events & kDropped) != 0 && !end_status_) end_status_ = IndexDropped();
  if ((events & kRead) != 0) Accept();
  // A unary call has all of its input from the start.
  if ((events & kDrain) != 0 && !end_status_ && !IsUnary(method_)) end_status_ = Draining();
  if (stream_ != nullptr) Pump();
  ReadIfRoom();
  FinishIfDone();
}

void Call::CountSecond() {
  const Limits& limits = context_.limits;
  const bool stalled = writing_ || finished_;
  const bool idle = !stalled && unanswered_.empty() && !end_status_;
  seconds_waited_ = stalled || idle ? seconds_waited_ + 1 : 0;
  if (idle && seconds_waited_ > limits.idle_seconds) {
    end_status_ = Exhausted("the client sent nothing for ", limits.idle_seconds, " s (--max-idle-seconds)");
  } else if (stalled && seconds_waited_ / 2 > limits.stall_seconds) {
    // The status waits behind the response that is not being read, and has now had as long again.
    HangUp();
  } else if (stalled && seconds_waited_ > limits.stall_seconds && !finished_) {
    Abort(Exhausted("the client read nothing for ", limits.stall_seconds, " s (--max-stall-seconds)"));
  }
}

// Drops the answers that are due.
void Call::Abort(absl::Status status) {
  if (std::exchange(broken_, true)) return;
  end_status_ = std::move(status);
  if (stream_ != nullptr) stream_->Cancel();
}

void Call::Accept() {
  reading_ = false;
  std::optional<device::Batch> batch = std::exchange(read_batch_, std::nullopt);
  if (end_status_) return;
  end_status_ = read_end_;
  if (!batch) return;
  if (absl::Status status = Submit(*std::move(batch)); !status.ok()) end_status_ = std::move(status);
}

absl::Status Call::Submit(device::Batch batch) {
  if (stream_ == nullptr) {
    HASHMESH_TRY(allowance_.TakePipeline(decoder_->pipeline()));
    auto opened = context_.engine.Open(decoder_->pipeline(), weak_from_this());
    // The call has a seat, so what the engine lacks is ports.
    if (!opened.ok()) return Exhausted(opened.status().message(), " (about twice --max-streams)");
    stream_ = *std::move(opened);
    encoder_ = decoder_->NewEncoder();
  }
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t queued_bytes, allowance_.TakeBatch(batch, read_bytes_));
  context_.metrics.CountBatch(batch.data.size, batch.data.place == device::Place::kShared);
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds budget = linger_.BudgetFor(batch, /*alone=*/unanswered_.empty(), now);
  unanswered_.push_back({.accepted_at = now,
                         .queued_bytes = queued_bytes,
                         .silent = read_end_ && batch.marks->group_ends.empty()});
  stream_->Submit(std::move(batch));
  if (budget.count() != 0 && !stream_->Linger(budget)) linger_.OnMiss();
  return absl::OkStatus();
}

void Call::Pump() {
  for (bool again = true; again;) {
    stream_->Advance();
    std::optional<Response> response;
    if (!writing_ && !broken_) response = encoder_->Next(*stream_);
    // The nodes get the room that this made before the write, which may take a while.
    again = stream_->Advance();
    if (response) Respond(*response);
    again = again || !stream_->Watch();
  }
  if (!stream_->status().ok() && !broken_) end_status_ = stream_->status();
}

void Call::Respond(Response& response) {
  device::Check(response.ends_answer || !IsUnary(method_), "a unary call's answer fits one response");
  if (response.ends_answer) {
    const Unanswered batch = unanswered_.front();
    unanswered_.pop_front();
    allowance_.GiveBack(batch.queued_bytes);
    if (batch.silent) return;
    context_.metrics.ObserveLatency(std::chrono::steady_clock::now() - batch.accepted_at);
  }
  context_.metrics.CountResponse(response.bytes.Length());
  ends_with_large_response_ = IsUnary(method_) && response.bytes.Length() > kSmallResponseBytes;
  writing_ = true;
  Write(response.bytes);
}

void Call::ReadIfRoom() {
  const bool wanted = !reading_ && !end_status_;
  const bool room = stream_ == nullptr || stream_->HasRoom();
  SetHeld(wanted && !room);
  if (!wanted || !room) return;
  reading_ = true;
  linger_.OnReadStarted();
  Read();
}

void Call::SetHeld(bool held) {
  if (std::exchange(held_, held) != held) context_.metrics.ChangeHeld(held);
}

void Call::FinishIfDone() {
  if (!end_status_ || (stream_ != nullptr && !stream_->Idle())) return;
  // A write to a connection that is silently dead may never end, so a broken call lets go without it.
  // With no write in flight, `Pump` has emptied the sink.
  if (writing_ && !broken_) return;
  stopped_.store(true, std::memory_order_release);
  stream_.reset();
  encoder_.reset();
  allowance_.GiveBackAllBytes();
  if (writing_) return;
  finished_ = true;
  // A client that has its status can make another call at once. But a response that may have to wait for the
  // client keeps the seat.
  if (!ends_with_large_response_) allowance_.LeaveSeat();
  context_.metrics.CountCall(method_, end_status_->code());
  if (!end_status_->ok()) spdlog::debug("a call ended with {}", end_status_->ToString());
  End(ToGrpc(*end_status_));
}

}  // namespace hashmesh::server
