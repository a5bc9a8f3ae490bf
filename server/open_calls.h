// The calls that a daemon has open, and what they hold together. It admits them, and tells them all when a
// second has passed, when to drain, and when the device has failed. Any thread may call it.
#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <chrono>
#include <list>
#include <memory>
#include <mutex>

#include "server/limits.h"

namespace hashmesh::server {

inline absl::Status Draining() { return absl::UnavailableError("the daemon is stopping"); }
inline absl::Status DeviceFailed() { return absl::UnavailableError("the daemon's device has failed"); }

class OpenCalls {
 public:
  // Called on any thread. None may block.
  class Member {
   public:
    virtual ~Member() = default;
    virtual void OnSecond() = 0;
    virtual void OnDrain() = 0;
    virtual void OnFault() = 0;
  };
  using Entry = std::list<std::shared_ptr<Member>>::iterator;

  explicit OpenCalls(const Limits& limits) : limits_(limits) {}

  // A call is added before it asks for `Refusal`, so that it is either refused or told to drain.
  Entry Add(std::shared_ptr<Member> call);
  // The call is kept alive until then.
  void Remove(Entry entry);
  [[nodiscard]] absl::Status Refusal() const;

  // One of `Limits::streams`.
  absl::Status TakeSeat();
  void LeaveSeat() { --seats_; }

  // Of `Limits::queued_bytes`. The only taker may have more.
  absl::Status TakeBytes(uint64_t bytes);
  void GiveBackBytes(uint64_t bytes) { queued_bytes_ -= bytes; }

  [[nodiscard]] bool empty() const;

  void CountSecond() { TellAll(&Member::OnSecond); }
  // After either, every new call is refused.
  void Drain();
  void Fail();

  // Blocks until no call has been open for a moment, or for `most`.
  void AwaitQuiet(std::chrono::milliseconds most) const;

 private:
  void TellAll(void (Member::*news)());

  const Limits& limits_;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> failed_ = false;
  std::atomic<uint32_t> seats_ = 0;
  std::atomic<uint64_t> queued_bytes_ = 0;

  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Member>> calls_;
  uint64_t removed_ = 0;
};

}  // namespace hashmesh::server
