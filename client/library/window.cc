#include "window.h"

#include <algorithm>
#include <utility>

#include "call.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

constexpr size_t kFlights = 8;
constexpr size_t kFlightsForEachCall = 4;
constexpr std::chrono::milliseconds kStandby{1};

}  // namespace

Window::Window(const Daemon::Channels& channels, const char* method, size_t capacity, bool in_rounds)
    : method_(method),
      capacity_(capacity != 0
                    ? capacity
                    : std::max(in_rounds ? 2 * kFlights : kFlights, kFlightsForEachCall * channels.size())),
      queue_(std::make_unique<grpc::CompletionQueue>()),
      flights_by_call_(channels.size()) {
  for (const auto& channel : channels) calls_.push_back(std::make_unique<Call>(channel, method_, *queue_));
  reader_ = std::thread(&Window::ReadWhenNobodyDoes, this);
}

Window::~Window() {
  Cancel();
  reader_.join();
  calls_.clear();
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

absl::Status Window::Send(bool same_call, MakeFlight make) {
  Lock lock(mutex_);
  HASHMESH_RETURN_IF_ERROR(WaitUntil(lock, [&] { return flights_.size() < capacity_; }));
  // Ties go to the first, so a light stream opens no other.
  if (!same_call) last_call_ = std::ranges::min_element(flights_by_call_) - flights_by_call_.begin();
  lock.unlock();

  const std::scoped_lock writing(write_mutex_);
  absl::StatusOr<std::unique_ptr<Flight>> flight = make(last_call_);
  if (!flight.ok()) return Close(flight.status());
  Call& call = *calls_[last_call_];
  call.Write((*flight)->Encode(/*opens_call=*/!call.started()));
  sent_any_ = true;

  lock.lock();
  ++flights_by_call_[last_call_];
  flights_.push_back({last_call_, *std::move(flight)});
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

absl::Status Window::Finish(google::protobuf::MessageLite& spare,
                            absl::FunctionRef<absl::Status(const absl::Status&)> judge) {
  HASHMESH_RETURN_IF_ERROR(Flush());
  if (const absl::Status verdict = judge(EndCalls(spare)); !verdict.ok()) return Close(verdict);
  Close(absl::FailedPreconditionError("the stream is finished")).IgnoreError();
  return absl::OkStatus();
}

// With nothing in flight, no other thread reads.
absl::Status Window::EndCalls(google::protobuf::MessageLite& spare) {
  for (const auto& call : calls_) {
    if (call->started()) call->CloseWrites();
  }
  for (const auto& call : calls_) {
    if (!call->started()) continue;
    HASHMESH_ASSIGN_OR_RETURN(const bool answered, call->Read(spare));
    if (answered) return absl::DataLossError("the daemon answered a request that was never sent");
  }
  return absl::OkStatus();
}

absl::Status Window::Read(size_t call, google::protobuf::MessageLite& response) {
  HASHMESH_ASSIGN_OR_RETURN(const bool answered, calls_[call]->Read(response));
  return answered ? absl::OkStatus()
                  : absl::DataLossError("the daemon ended the call with a request unanswered");
}

absl::Status Window::Reopen(const std::shared_ptr<grpc::Channel>& channel,
                            absl::FunctionRef<absl::Status(Call&)> open) {
  const std::scoped_lock writing(write_mutex_);
  auto other = std::make_unique<Call>(channel, method_, *queue_);
  {
    const Lock lock(mutex_);
    HASHMESH_RETURN_IF_ERROR(status_);
    calls_.front().swap(other);
  }
  other.reset();
  Call& call = *calls_.front();
  HASHMESH_RETURN_IF_ERROR(open(call));
  // Only a sender adds a flight, and only this thread removes one.
  for (const Sent& sent : flights_) call.Write(sent.flight->Encode(/*opens_call=*/false));
  return absl::OkStatus();
}

absl::Status Window::Pause(std::chrono::milliseconds time) {
  Lock lock(mutex_);
  answered_.wait_for(lock, time, [&] { return !status_.ok(); });
  return status_;
}

absl::Status Window::Close(const absl::Status& reason) {
  {
    const Lock lock(mutex_);
    if (!status_.ok()) return status_;
    status_ = reason;
    open_.store(false, std::memory_order_relaxed);
  }
  // No call is replaced from here on.
  for (const auto& call : calls_) call->Cancel();
  reader_needed_.notify_one();
  answered_.notify_all();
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
  const Sent& oldest = flights_.front();  // A deque keeps this in place while the sender appends.
  lock.unlock();
  const absl::Status status = oldest.flight->ReadAnswer();
  if (!status.ok()) Close(status).IgnoreError();
  lock.lock();
  reading_ = false;
  // After a failure the daemon may still be at work on the flight's buffers, so they are not lent again.
  if (status.ok()) {
    --flights_by_call_[oldest.call];
    flights_.pop_front();
  }
  answered_.notify_all();
}

}  // namespace hashmesh
