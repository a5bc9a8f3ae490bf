#include "server/open_calls.h"

#include <thread>
#include <vector>

#include "common/status.h"

namespace hashmesh::server {

OpenCalls::Entry OpenCalls::Add(std::shared_ptr<Member> call) {
  const std::scoped_lock lock(mutex_);
  return calls_.insert(calls_.end(), std::move(call));
}

void OpenCalls::Remove(Entry entry) {
  decltype(calls_) removed;  // So that the call is not destroyed under the lock.
  const std::scoped_lock lock(mutex_);
  removed.splice(removed.end(), calls_, entry);
  ++removed_;
}

absl::Status OpenCalls::Refusal() const {
  return failed_ ? DeviceFailed() : draining_ ? Draining() : absl::OkStatus();
}

absl::Status OpenCalls::TakeSeat() {
  for (uint32_t seats = seats_; seats < limits_.streams;) {
    if (seats_.compare_exchange_weak(seats, seats + 1)) return absl::OkStatus();
  }
  return Exhausted("all ", limits_.streams, " calls are open (--max-streams)");
}

absl::Status OpenCalls::TakeBytes(uint64_t bytes) {
  for (uint64_t taken = queued_bytes_; taken == 0 || taken + bytes <= limits_.queued_bytes;) {
    if (queued_bytes_.compare_exchange_weak(taken, taken + bytes)) return absl::OkStatus();
  }
  return Exhausted("the large requests that await their answers may take ", limits_.queued_bytes,
                   " bytes together (--max-queued-bytes)");
}

bool OpenCalls::empty() const {
  const std::scoped_lock lock(mutex_);
  return calls_.empty();
}

void OpenCalls::Drain() {
  draining_ = true;
  TellAll(&Member::OnDrain);
}

void OpenCalls::Fail() {
  failed_ = true;
  TellAll(&Member::OnFault);
}

void OpenCalls::AwaitQuiet(std::chrono::milliseconds most) const {
  constexpr std::chrono::milliseconds kMoment(20);
  const auto deadline = std::chrono::steady_clock::now() + most;
  std::unique_lock lock(mutex_);
  while (std::chrono::steady_clock::now() + kMoment <= deadline) {
    const uint64_t removed = removed_;
    lock.unlock();
    std::this_thread::sleep_for(kMoment);
    lock.lock();
    if (calls_.empty() && removed_ == removed) return;
  }
}

// A call may end as it is told, and so remove itself.
void OpenCalls::TellAll(void (Member::*news)()) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Member>> calls(calls_.begin(), calls_.end());
  lock.unlock();
  for (const std::shared_ptr<Member>& call : calls) (*call.*news)();
}

}  // namespace hashmesh::server
