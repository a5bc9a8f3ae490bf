// Lets idle CPU nodes sleep without missing work. A node notes the `epoch`, looks for work, and if it finds
// none, waits on that epoch. Whoever makes work rings afterwards. Any thread may call it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "device/host/spin.h"

namespace hashmesh::device {

class alignas(64) Bell {
 public:
  [[nodiscard]] uint64_t epoch() const { return epoch_; }

  void Wait(uint64_t seen) {
    // One node spins for a moment, so that back-to-back batches do not pay for a wake.
    if (!spinning_.exchange(true)) {
      SpinUntil(kSpin, [&] { return epoch_ != seen; });
      spinning_ = false;
    }
    if (epoch_ != seen) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    rung_.wait(lock, [&] { return epoch_ != seen; });
    --sleepers_;
  }

  // Makes sure that `nodes` nodes look again, if that many are idle.
  void Ring(uint32_t nodes) {
    ++epoch_;
    if (nodes != 0 && spinning_) --nodes;  // That one reads the epoch again before it sleeps.
    const uint32_t sleepers = sleepers_;
    if (nodes == 0 || sleepers == 0) return;
    mutex_.lock();  // A sleeper is now either waiting, or yet to read the epoch.
    mutex_.unlock();
    if (nodes >= sleepers) return rung_.notify_all();
    for (uint32_t i = 0; i < nodes; ++i) rung_.notify_one();
  }

 private:
  static constexpr std::chrono::microseconds kSpin{50};

  std::atomic<uint64_t> epoch_ = 0;
  std::atomic<bool> spinning_ = false;
  std::atomic<uint32_t> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace hashmesh::device
