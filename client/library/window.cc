#include "window.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "call.h"
#include "request.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

constexpr size_t kSocketBatchBytes = size_t{1} << 20;
constexpr size_t kSharedBatchBytes = size_t{16} << 20;
constexpr size_t kFlights = 8;
constexpr size_t kFlightsForEachCall = 4;
constexpr std::chrono::milliseconds kStandby{1};
// The sizes and digests of this many messages ride on the request and response at no cost worth a region.
constexpr size_t kMessagesWithoutSidecar = 128;

BatchLimits LimitsFor(const v1::Limits& daemon, const StreamOptions& options, bool shared) {
  size_t bytes = options.batch_bytes;
  if (bytes == 0) bytes = shared ? kSharedBatchBytes : kSocketBatchBytes;
  // A request is at most half payload, and its sizes of up to 5 bytes each leave room for the pipeline.
  if (!shared) bytes = std::min<size_t>(bytes, daemon.request_bytes() / 2);
  const auto messages =
      std::min<size_t>({bytes / sizeof(Digest), daemon.batch_messages(), daemon.request_bytes() / 16});
  return {.bytes = std::max<size_t>(bytes, 1), .messages = std::max<size_t>(messages, 1)};
}

}  // namespace

Window::Window(const std::shared_ptr<const Daemon>& daemon, Pipeline pipeline, ResultHandler handler,
               const StreamOptions& options)
    : pipeline_(std::move(pipeline)),
      handler_(std::move(handler)),
      socket_limits_(LimitsFor(daemon->description().limits(), options, /*shared=*/false)),
      shared_limits_(LimitsFor(daemon->description().limits(), options, /*shared=*/true)),
      sidecars_(daemon),
      queue_(std::make_unique<grpc::CompletionQueue>()),
      capacity_(options.batches_in_flight) {
  for (const auto& channel : daemon->TakeTurn()) calls_.push_back(std::make_unique<Call>(channel, *queue_));
  flights_by_call_.resize(calls_.size());
  if (capacity_ == 0) capacity_ = std::max(kFlights, kFlightsForEachCall * calls_.size());
  reader_ = std::thread(&Window::ReadWhenNobodyDoes, this);
}

Window::~Window() {
  Close(absl::CancelledError()).IgnoreError();
  reader_.join();
  calls_.clear();
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

absl::Status Window::Send(const Buffer& buffer, const Batch& batch) {
  HASHMESH_RETURN_IF_ERROR(CutBatch(batch, buffer.shared() ? shared_limits_ : socket_limits_,
                                    [&](const Batch& piece) { return SendRequest(buffer, piece); }));
  return open() ? absl::OkStatus() : status();
}

absl::Status Window::SendRequest(const Buffer& buffer, const Batch& batch) {
  Lock lock(mutex_);
  HASHMESH_RETURN_IF_ERROR(WaitUntil(lock, [&] { return flights_.size() < capacity_; }));
  // The parts of a message must meet in one call. Ties go to the first, so a light stream opens no other.
  if (!inside_message_) last_call_ = std::ranges::min_element(flights_by_call_) - flights_by_call_.begin();
  inside_message_ = batch.last_message_continues;
  lock.unlock();

  Flight flight{.call = last_call_, .results = FinishedCount(batch), .payload = buffer};
  if (buffer.shared() && MessageCount(batch) > kMessagesWithoutSidecar) {
    absl::StatusOr<Buffer> sidecar =
        sidecars_.Borrow(std::max(SidecarBytes(batch), Daemon::kSmallestRegionBytes));
    if (!sidecar.ok()) return Close(sidecar.status());
    flight.sidecar = *std::move(sidecar);
  }
  flight.sent_at = Clock::now();
  Call& call = *calls_[flight.call];
  call.Write(EncodeRequest(std::span(pipeline_).first(call.started() ? 0 : pipeline_.size()), buffer, batch,
                           flight.sidecar));

  lock.lock();
  ++flights_by_call_[flight.call];
  flights_.push_back(std::move(flight));
  const bool wake = NeedsReader() && (!standing_by_ || flights_.size() > 1);
  lock.unlock();
  if (wake) reader_needed_.notify_one();
  return absl::OkStatus();
}

absl::Status Window::Flush() {
  Lock lock(mutex_);
  flushed_ = true;
  return WaitUntil(lock, [&] { return flights_.empty(); });
}

absl::Status Window::Finish() {
  // Even with no input, the daemon gets to judge the pipeline.
  if (!calls_.front()->started()) HASHMESH_RETURN_IF_ERROR(SendRequest({}, {}));
  HASHMESH_RETURN_IF_ERROR(Flush());
  if (inside_message_) return Close(absl::InvalidArgumentError("the input ended inside a message"));

  // With nothing in flight, no other thread reads.
  for (const auto& call : calls_) {
    if (call->started()) call->CloseWrites();
  }
  for (const auto& call : calls_) {
    if (!call->started()) continue;
    const absl::StatusOr<bool> answered = call->Read(response_);
    if (!answered.ok()) return Close(answered.status());
    if (*answered) return Close(absl::DataLossError("the daemon answered a request that was never sent"));
  }
  Close(absl::FailedPreconditionError("the stream is finished")).IgnoreError();
  return absl::OkStatus();
}

absl::Status Window::Close(const absl::Status& reason) {
  {
    const Lock lock(mutex_);
    if (!status_.ok()) return status_;
    status_ = reason;
    open_.store(false, std::memory_order_relaxed);
  }
  for (const auto& call : calls_) call->Cancel();
  reader_needed_.notify_one();
  return reason;
}

absl::Status Window::status() {
  const Lock lock(mutex_);
  return status_;
}

absl::Status Window::WaitUntil(Lock& lock, absl::FunctionRef<bool()> ready) {
  // Even after a failure this waits out a reader, so that a Flush that fails has seen the handler return.
  while (status_.ok() ? !ready() : reading_) {
    if (reading_) {
      answered_.wait(lock);
    } else {
      AnswerOldest(lock);
    }
  }
  if (NeedsReader()) reader_needed_.notify_one();
  return status_;
}

// A sender that has just flushed will probably flush its next request too, and read that answer itself. So
// this thread then stands by: a lone request does not wake it, and it looks for one after a moment instead.
void Window::ReadWhenNobodyDoes() {
  Lock lock(mutex_);
  while (status_.ok()) {
    if (NeedsReader()) {
      AnswerOldest(lock);
      continue;
    }
    standing_by_ = std::exchange(flushed_, false);
    if (standing_by_) {
      reader_needed_.wait_for(lock, kStandby);
    } else {
      reader_needed_.wait(lock);
    }
  }
}

void Window::AnswerOldest(Lock& lock) {
  reading_ = true;
  const Flight& flight = flights_.front();  // A deque keeps this in place while the sender appends.
  lock.unlock();
  const absl::Status status = ReadAnswer(flight);
  if (!status.ok()) Close(status).IgnoreError();
  lock.lock();
  reading_ = false;
  // After a failure the daemon may still be at work on the flight's buffers, so they are not lent again.
  if (status.ok()) {
    --flights_by_call_[flight.call];
    flights_.pop_front();
  }
  answered_.notify_all();
}

absl::Status Window::ReadAnswer(const Flight& flight) {
  const bool in_sidecar = flight.sidecar.shared();
  size_t done = 0;
  do {
    HASHMESH_ASSIGN_OR_RETURN(const bool answered, calls_[flight.call]->Read(response_));
    if (!answered) return absl::DataLossError("the daemon ended the call with a request unanswered");
    const uint64_t count = response_.count();
    const size_t due = flight.results - done;
    if (response_.more() ? count > due : count != due) {
      return absl::DataLossError(
          absl::StrCat("the daemon gave ", count, " results where ", due, " were due"));
    }
    if (response_.digests().size() != (in_sidecar ? 0 : count * sizeof(Digest))) {
      return absl::DataLossError(
          absl::StrCat("the daemon gave ", response_.digests().size(), " bytes for ", count, " results"));
    }
    if (count == 0) continue;
    const char* digests =
        in_sidecar ? flight.sidecar.data() + (done * sizeof(Digest)) : response_.digests().data();
    HASHMESH_RETURN_IF_ERROR(handler_({.first_index = delivered_,
                                       .digests = {reinterpret_cast<const Digest*>(digests), count},
                                       .round_trip = Clock::now() - flight.sent_at}));
    delivered_ += count;
    done += count;
  } while (response_.more());
  return absl::OkStatus();
}

}  // namespace hashmesh
