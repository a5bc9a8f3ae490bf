#include "window.h"

#include <algorithm>
#include <utility>

#include "call.h"
#include "common/status.h"

namespace hashmesh {
namespace {

constexpr size_t kFlights = 8;
constexpr size_t kFlightsForEachCall = 4;
// Each sidecar is a region to make, and a few requests with large ones are enough to keep the link busy.
constexpr size_t kSidecarBytes = size_t{40} << 20;
constexpr size_t kSidecarBytesInRounds = size_t{160} << 20;
constexpr std::chrono::milliseconds kStandby{1};

}  // namespace

Window::Window(std::shared_ptr<Fleet> fleet, Need need, Method method, size_t capacity, bool in_rounds)
    : fleet_(std::move(fleet)),
      need_(need),
      capacity_(capacity),
      in_rounds_(in_rounds),
      payloads_(fleet_),
      sidecars_(fleet_),
      lanes_(method) {}

Window::~Window() {
  Cancel();
  if (reader_.joinable()) reader_.join();
  // Before the unanswered flights give back their buffers, on which the daemon may still be at work.
  payloads_.Disown();
  sidecars_.Disown();
}

absl::Status Window::Start() {
  HASHMESH_ASSIGN_OR_RETURN(const Route route, AwaitRoute());
  const Lock lock(mutex_);
  HASHMESH_TRY(status_);
  lanes_.Add(route);
  started_ = true;
  return absl::OkStatus();
}

Route Window::route() {
  const Lock lock(mutex_);
  return lanes_.current().call->route();
}

absl::StatusOr<Buffer> Window::Borrow(size_t size_bytes) {
  if (!open()) return status();
  return payloads_.Borrow(size_bytes);
}

absl::Status Window::Send(bool same_call, MakeFlight make) {
  Lock lock(mutex_);
  HASHMESH_TRY(WaitUntil(lock, [&] { return HasRoom(); }));
  if (need_ == Need::kSpread && !same_call) {
    if (const std::optional<Fleet::Spread> spread = fleet_->SpreadSince(fleet_version_))
      lanes_.Follow(*spread);
    lanes_.Pick();
  }
  Lane& lane = lanes_.current();
  const bool spreads = lanes_.width() > 1;
  const bool follows = !flights_.empty();
  lock.unlock();

  const std::scoped_lock writing(write_mutex_);
  absl::StatusOr<std::unique_ptr<Flight>> flight = make(lane.call->route());
  if (!flight.ok()) return Close(flight.status());
  lane.call->set_overlaps(spreads && (follows || (*flight)->followed));
  (*flight)->WriteTo(*lane.call);
  sent_any_ = true;

  lock.lock();
  ++lane.flights;
  flights_.push_back({&lane, *std::move(flight)});
  const bool wake = NeedsReader() && (!standing_by_ || flights_.size() > 1);
  const bool start = !finishing_ && !reader_.joinable();
  lock.unlock();
  if (start) reader_ = std::thread(&Window::ReadWhenNobodyDoes, this);
  if (wake) reader_needed_.notify_one();
  return absl::OkStatus();
}

absl::Status Window::Flush() {
  Lock lock(mutex_);
  flushed_ = true;
  return WaitUntil(lock, [&] { return flights_.empty(); });
}

// The thread then ends while the last answers are on their way.
void Window::ExpectFinish() {
  const Lock lock(mutex_);
  finishing_ = true;
  reader_needed_.notify_one();
}

absl::Status Window::Finish(absl::FunctionRef<absl::Status()> check) {
  CloseWrites();
  HASHMESH_TRY(Flush());
  absl::Status verdict = EndCalls();
  if (verdict.ok()) verdict = check();
  if (!verdict.ok()) return Close(verdict);
  Close(absl::FailedPreconditionError("the stream is finished")).IgnoreError();
  return absl::OkStatus();
}

void Window::CloseWrites() {
  const std::scoped_lock writing(write_mutex_);
  const Lock lock(mutex_);
  for (const Lane& lane : lanes_.all()) lane.call->CloseWrites();
}

// With nothing in flight, no other thread reads, and a break loses nothing.
absl::Status Window::EndCalls() {
  CloseWrites();  // Of any call that has replaced a broken one.
  for (const Lane& lane : lanes_.all()) {
    if (!lane.call->started()) continue;
    const absl::StatusOr<bool> answered = lane.call->Read([](google::protobuf::MessageLite& /*stray*/) {});
    if (!answered.ok() && !lane.call->Broke(answered.status())) return answered.status();
    if (answered.value_or(false))
      return absl::DataLossError("the daemon answered a request that was never sent");
  }
  return absl::OkStatus();
}

absl::Status Window::ReadWith(TakeResponse take) {
  Call& call = *read_lane_->call;
  const absl::StatusOr<bool> answered = call.Read(take);
  if (IsBreak(answered.status()) && open()) fleet_->Forget(*call.route().daemon);
  if (!answered.ok() || *answered) return answered.status();
  return absl::DataLossError("the daemon ended the call with a request unanswered");
}

bool Window::Broke(const absl::Status& failure) { return read_lane_->call->Broke(failure); }

absl::StatusOr<Route> Window::AwaitRoute() {
  return fleet_->Await(need_, [&] { return open(); });
}

absl::Status Window::Reopen(const Route& route, absl::FunctionRef<absl::Status(Call&)> open) {
  const std::scoped_lock writing(write_mutex_);
  auto other = lanes_.NewCall(route);
  {
    const Lock lock(mutex_);
    HASHMESH_TRY(status_);
    read_lane_->call.swap(other);
    fleet_version_ = 0;  // Another lane may have this route.
  }
  other.reset();
  HASHMESH_TRY(open(*read_lane_->call));
  // Only a sender adds a flight, and only this thread removes one.
  for (const Sent& sent : flights_) {
    if (sent.lane == read_lane_) sent.flight->WriteTo(*read_lane_->call);
  }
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
    for (const Lane& lane : lanes_.all()) lane.call->Cancel();
  }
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
  while (status_.ok() && !finishing_) {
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

bool Window::HasRoom() const {
  if (capacity_ != 0) return flights_.size() < capacity_;
  if (flights_.size() >= std::max(in_rounds_ ? 2 * kFlights : kFlights, kFlightsForEachCall * lanes_.width()))
    return false;
  size_t bytes = 0;
  size_t largest_bytes = 0;
  for (const Sent& sent : flights_) {
    bytes += sent.flight->sidecar_bytes;
    largest_bytes = std::max(largest_bytes, sent.flight->sidecar_bytes);
  }
  // One sidecar, however large, leaves room for another.
  return bytes == largest_bytes || bytes < (in_rounds_ ? kSidecarBytesInRounds : kSidecarBytes);
}

void Window::AnswerOldest(Lock& lock) {
  reading_ = true;
  const Sent& oldest = flights_.front();  // A deque keeps this in place while the sender appends.
  read_lane_ = oldest.lane;
  std::list<Lane> spent = lanes_.TakeSpent();
  lock.unlock();
  spent.clear();  // Ending a call waits for gRPC.
  const absl::Status status = oldest.flight->ReadAnswer();
  if (!status.ok()) Close(status).IgnoreError();
  lock.lock();
  reading_ = false;
  // After a failure the daemon may still be at work on the flight's buffers, so they are not lent again.
  if (status.ok()) {
    --oldest.lane->flights;
    flights_.pop_front();
  }
  answered_.notify_all();
}

}  // namespace hashmesh
