#include "window.h"

#include <algorithm>
#include <array>
#include <utility>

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
// A group's results may be those of many requests. Past this many, a region for them is not worth keeping.
constexpr size_t kRequestsInASidecar = 4;

BatchLimits LimitsFor(const v1::Limits& daemon, const StreamOptions& options, bool shared) {
  size_t bytes = options.batch_bytes;
  if (bytes == 0) bytes = shared ? kSharedBatchBytes : kSocketBatchBytes;
  // A request is at most half payload, and its sizes and group ends of up to 5 bytes each leave room for the
  // pipeline.
  if (!shared) bytes = std::min<size_t>(bytes, daemon.request_bytes() / 2);
  const auto messages =
      std::min<size_t>({bytes / sizeof(Digest), daemon.batch_messages(), daemon.request_bytes() / 16});
  return {.bytes = std::max<size_t>(bytes, 1), .messages = std::max<size_t>(messages, 1)};
}

absl::Status NoGroups() {
  return absl::InvalidArgumentError("only a pipeline with smallest, sort or merkle has groups");
}

bool IsEmpty(const Results& results) {
  return results.digests.empty() && results.group_ends.empty() && results.mutated_groups.empty() &&
         results.proofs.empty() && results.message_digests.empty();
}

}  // namespace

Window::Window(const std::shared_ptr<const Daemon>& daemon, Pipeline pipeline, ResultHandler handler,
               const StreamOptions& options)
    : pipeline_(std::move(pipeline)),
      shape_(ShapeOf(pipeline_)),
      sized_groups_(options.group_size != 0),
      handler_(std::move(handler)),
      socket_limits_(LimitsFor(daemon->description().limits(), options, /*shared=*/false)),
      shared_limits_(LimitsFor(daemon->description().limits(), options, /*shared=*/true)),
      sidecars_(daemon),
      queue_(std::make_unique<grpc::CompletionQueue>()),
      capacity_(options.batches_in_flight),
      ledger_(shape_, options.group_size),
      auditor_(pipeline_) {
  Daemon::Channels channels = daemon->TakeTurn();
  if (shape_.has_groups) channels.resize(1);  // A group's messages must meet in one call.
  for (const auto& channel : channels) calls_.push_back(std::make_unique<Call>(channel, *queue_));
  flights_by_call_.resize(calls_.size());
  messages_by_call_.resize(calls_.size());
  if (sized_groups_ && !shape_.has_groups) Close(NoGroups()).IgnoreError();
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
  if (!ledger_.inside_message())
    last_call_ = std::ranges::min_element(flights_by_call_) - flights_by_call_.begin();
  lock.unlock();

  Flight flight{.call = last_call_, .due = ledger_.Enter(batch), .payload = buffer};
  flight.skipped = flight.due.first_position - messages_by_call_[flight.call];
  messages_by_call_[flight.call] += flight.due.messages;
  if (MessageCount(batch) != 0) sharing_ = buffer.shared();
  if (sharing_) {
    absl::StatusOr<Sidecar> sidecar = BorrowSidecar(batch, flight.due);
    if (!sidecar.ok()) return Close(sidecar.status());
    flight.sidecar = *std::move(sidecar);
  }
  flight.sent_at = Clock::now();
  Call& call = *calls_[flight.call];
  call.Write(EncodeRequest(std::span(pipeline_).first(call.started() ? 0 : pipeline_.size()), buffer, batch,
                           flight.due, flight.sidecar));

  lock.lock();
  ++flights_by_call_[flight.call];
  flights_.push_back(std::move(flight));
  const bool wake = NeedsReader() && (!standing_by_ || flights_.size() > 1);
  lock.unlock();
  if (wake) reader_needed_.notify_one();
  return absl::OkStatus();
}

absl::StatusOr<Sidecar> Window::BorrowSidecar(const Batch& batch, const Due& due) {
  Sidecar sidecar{.sizes = batch.sizes.size()};
  if (due.most_results <= kRequestsInASidecar * shared_limits_.messages) sidecar.digests = due.most_results;
  if (shape_.gives_positions) sidecar.positions = sidecar.digests;
  if (std::max(sidecar.digests, sidecar.sizes) <= kMessagesWithoutSidecar) return Sidecar();
  HASHMESH_ASSIGN_OR_RETURN(sidecar.region,
                            sidecars_.Borrow(std::max(sidecar.size_bytes(), Daemon::kSmallestRegionBytes)));
  return sidecar.region.shared() ? sidecar : Sidecar();
}

absl::Status Window::CheckTakesGroupEnds() const {
  if (!shape_.has_groups) return NoGroups();
  return sized_groups_ ? absl::InvalidArgumentError("the stream's group_size closes its groups")
                       : absl::OkStatus();
}

absl::Status Window::Flush() {
  Lock lock(mutex_);
  flushed_ = true;
  return WaitUntil(lock, [&] { return flights_.empty(); });
}

absl::Status Window::Finish() {
  // The end of input would close this group too, but could not answer in shared memory.
  if (ledger_.group_is_open() && !ledger_.inside_message()) {
    HASHMESH_RETURN_IF_ERROR(SendRequest({}, {.group_ends = std::array{uint64_t{0}}}));
  }
  // Even with no input, the daemon gets to judge the pipeline.
  if (!calls_.front()->started()) HASHMESH_RETURN_IF_ERROR(SendRequest({}, {}));
  HASHMESH_RETURN_IF_ERROR(Flush());
  if (ledger_.inside_message()) return Close(absl::InvalidArgumentError("the input ended inside a message"));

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
  if (const absl::Status whole = auditor_.CheckEnd(); !whole.ok()) return Close(whole);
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
  do {
    HASHMESH_ASSIGN_OR_RETURN(const bool answered, calls_[flight.call]->Read(response_));
    if (!answered) return absl::DataLossError("the daemon ended the call with a request unanswered");
    HASHMESH_ASSIGN_OR_RETURN(Results results,
                              auditor_.Read(flight.due, flight.skipped, flight.sidecar, response_));
    results.round_trip = Clock::now() - flight.sent_at;
    if (!IsEmpty(results)) HASHMESH_RETURN_IF_ERROR(handler_(results));
  } while (response_.more());
  return absl::OkStatus();
}

}  // namespace hashmesh
