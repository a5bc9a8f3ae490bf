// Busy waits with a budget, for waits that are shorter than a sleep and a wake.
#pragma once

#include <chrono>
#include <mutex>

namespace hashmesh::device {

// Tries `done` at least once. Returns whether it came true.
template <class Done>
bool SpinUntil(std::chrono::nanoseconds budget, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + budget;
  while (!done()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

// For sections so short that going to sleep would cost many times more than the wait.
class BriefMutex {
 public:
  void lock() {
    if (mutex_.try_lock() || SpinUntil(std::chrono::microseconds(5), [this] { return mutex_.try_lock(); }))
      return;
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace hashmesh::device
