#include "server/call.h"

#include <spdlog/spdlog.h>

#include "device/check.h"
#include "server/apply_decoder.h"
#include "server/hash_decoder.h"
#include "server/status.h"

namespace hashmesh::server {
namespace {

// A batch is often back from the nodes sooner than a sleeping thread wakes, so the thread that read it stays
// a moment to write its answer: for a fixed time, and about as long again as it took to copy the payload.
constexpr std::chrono::microseconds kLinger(40);
constexpr size_t kCopiedBytesPerNs = 10;
constexpr size_t kLargeBatchBytes = size_t{256} << 10;
constexpr uint32_t kBatchesBetweenFailedLingers = 4;
constexpr std::chrono::microseconds kReadyRead(15);

std::unique_ptr<Decoder> NewDecoder(const CallContext& context, Method method, Leases& leases) {
  const Decoder::Setting setting{context.engine, context.regions, context.limits, leases, IsUnary(method)};
  if (method == Method::kApply || method == Method::kApplyStream)
    return std::make_unique<ApplyDecoder>(setting);
  return std::make_unique<HashDecoder>(setting);
}

}  // namespace

Call::Call(const CallContext& context, Method method)
    : context_(context),
      method_(method),
      leases_(context.catalog, context.replays),
      decoder_(NewDecoder(context, method, leases_)) {}

void Call::Begin() {
  leases_.SetHolder(weak_from_this());
  Signal(kProgress);
}

bool Call::Stop() {
  Signal(kBroken);
  return stopped_.load(std::memory_order_acquire);
}

void Call::OnRequest(grpc::ByteBuffer& request) {
  absl::StatusOr<device::Batch> batch = decoder_->Decode(request);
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
  read_end_ = last.status();
  if (last.ok()) read_batch_ = *std::move(last);
  Signal(kRead);
}

void Call::Signal(uint32_t event) {
  if ((events_.fetch_or(event | kDriving, std::memory_order_acq_rel) & kDriving) != 0) return;
  uint32_t idle = kDriving;
  do {
    const uint32_t events = events_.exchange(kDriving, std::memory_order_acquire);
    if (!finished_) Drive(events);
    idle = kDriving;
  } while (!events_.compare_exchange_strong(idle, 0, std::memory_order_release, std::memory_order_relaxed));
}

void Call::Drive(uint32_t events) {
  if ((events & kWritten) != 0) writing_ = false;
  if ((events & kBroken) != 0 && !std::exchange(broken_, true)) {
    end_status_ = absl::CancelledError("the call was cancelled");
    if (stream_ != nullptr) stream_->Cancel();
  }
  if ((events & kDropped) != 0 && !end_status_) end_status_ = IndexDropped();
  if ((events & kRead) != 0) Accept();
  if (stream_ != nullptr) Pump();
  ReadIfRoom();
  FinishIfDone();
}

void Call::Accept() {
  reading_ = false;
  std::optional<device::Batch> batch = std::exchange(read_batch_, std::nullopt);
  if (end_status_) return;
  end_status_ = read_end_;
  if (!batch) return;
  if (stream_ == nullptr) {
    auto opened = context_.engine.Open(decoder_->pipeline(), {}, weak_from_this());
    if (!opened.ok()) {
      end_status_ = Exhausted(opened.status().message(), " (--max-streams)");
      return;
    }
    stream_ = *std::move(opened);
    encoder_ = decoder_->NewEncoder();
  }
  context_.metrics.CountBatch(batch->data.size, batch->data.place == device::Place::kShared);
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds linger = LingerFor(*batch, now);
  unanswered_.push_back({.accepted_at = now, .silent = read_end_ && batch->marks->group_ends.empty()});
  stream_->Submit(*std::move(batch));
  if (linger.count() != 0 && !stream_->Linger(linger)) batches_until_linger_ = kBatchesBetweenFailedLingers;
}

std::chrono::nanoseconds Call::LingerFor(const device::Batch& batch,
                                         std::chrono::steady_clock::time_point now) {
  if (batches_until_linger_ != 0 && --batches_until_linger_ != 0) return {};
  const size_t copied = batch.data.place == device::Place::kShared ? 0 : batch.data.size;
  // A client that had nothing ready to be read is waiting for this very answer. Small requests that are
  // queued up are better overlapped.
  const bool awaited = IsUnary(method_) || now - read_started_at_ > kReadyRead;
  if (!unanswered_.empty() || (!awaited && copied < kLargeBatchBytes)) return {};
  // On the CPU the spinning would take a core from the nodes.
  if (context_.engine.device() != device::Device::kCuda && batch.data.size >= kLargeBatchBytes) return {};
  return kLinger + std::chrono::nanoseconds(copied / kCopiedBytesPerNs);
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
    if (batch.silent) return;
    context_.metrics.ObserveLatency(std::chrono::steady_clock::now() - batch.accepted_at);
  }
  context_.metrics.CountResponse(response.bytes.Length());
  writing_ = true;
  Write(response.bytes);
}

void Call::ReadIfRoom() {
  const bool wanted = !reading_ && !end_status_;
  const bool room = stream_ == nullptr || stream_->HasRoom();
  SetHeld(wanted && !room);
  if (!wanted || !room) return;
  reading_ = true;
  read_started_at_ = std::chrono::steady_clock::now();
  Read();
}

void Call::SetHeld(bool held) {
  if (std::exchange(held_, held) != held) context_.metrics.ChangeHeld(held);
}

void Call::FinishIfDone() {
  if (!end_status_ || (stream_ != nullptr && !stream_->Idle())) return;
  // A write to a connection that is silently dead may never end, so a call that resumes does not wait for it.
  if (broken_ || !writing_) stopped_.store(true, std::memory_order_release);
  // With no write in flight, `Pump` has emptied the sink.
  if (writing_) return;
  finished_ = true;
  stream_.reset();
  encoder_.reset();
  context_.metrics.CountCall(method_, end_status_->code());
  if (!end_status_->ok()) spdlog::debug("a call ended with {}", end_status_->ToString());
  End(ToGrpc(*end_status_));
}

}  // namespace hashmesh::server
