#include "device/host/poller.h"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>

#include "device/host/spin.h"

namespace hashmesh::device {
namespace {

constexpr unsigned kMostThreads = 8;
// After this long without news the scanner naps between looks, for longer and longer, or goes to sleep if it
// has nothing to watch.
constexpr std::chrono::microseconds kSpin(60);
constexpr std::chrono::microseconds kFirstNap(20);
constexpr std::chrono::microseconds kLongestNap(200);
constexpr int kTimerSlackNs = 5000;

}  // namespace

Poller::Poller(Receipt* receipts, std::function<void(uint32_t)> changed)
    : receipts_(receipts), changed_(std::move(changed)) {
  const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 2U, kMostThreads);
  for (unsigned i = 0; i < threads; ++i) threads_.emplace_back([this] { Run(); });
}

Poller::~Poller() {
  const std::scoped_lock lock(mutex_);
  attention_ = stopping_ = true;
  followers_.notify_all();
  scanner_.notify_all();
}

void Poller::Watch(uint32_t slot, uint8_t turn) {
  std::unique_lock lock(mutex_);
  incoming_.push_back({slot, turn});
  std::condition_variable& sleeper = scanning_ ? scanner_ : followers_;
  attention_.store(true, std::memory_order_relaxed);
  lock.unlock();
  sleeper.notify_one();
}

void Poller::Run() {
  prctl(PR_SET_TIMERSLACK, kTimerSlackNs);
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!ready_.empty()) {
      const uint32_t slot = ready_.front();
      ready_.pop_front();
      const bool more = !ready_.empty() || (!scanning_ && !(watched_.empty() && incoming_.empty()));
      lock.unlock();
      if (more) followers_.notify_one();
      changed_(slot);
      lock.lock();
    } else if (scanning_ || !Scan(lock)) {
      followers_.wait(lock);
    }
  }
}

// Returns false if it has had nothing to watch for a while.
bool Poller::Scan(std::unique_lock<std::mutex>& lock) {
  const auto unchanged = [this](const Entry& entry) {
    return std::atomic_ref(receipts_[entry.slot]).load(std::memory_order_relaxed).turn == entry.turn;
  };
  scanning_ = true;
  bool quiet = false;
  auto nap = kFirstNap;
  while (!stopping_ && ready_.empty()) {
    if (!incoming_.empty()) quiet = false;
    if (quiet && watched_.empty()) break;
    if (quiet) scanner_.wait_for(lock, nap);
    nap = quiet ? std::min(kLongestNap, nap * 5 / 4) : kFirstNap;
    watched_.insert(watched_.end(), incoming_.begin(), incoming_.end());
    incoming_.clear();
    attention_.store(stopping_, std::memory_order_relaxed);
    lock.unlock();
    quiet = !SpinUntil(quiet ? std::chrono::microseconds(0) : kSpin, [&] {
      return attention_.load(std::memory_order_relaxed) || !std::ranges::all_of(watched_, unchanged);
    });
    const auto changed = std::ranges::partition(watched_, unchanged);
    lock.lock();
    for (const Entry& entry : changed) ready_.push_back(entry.slot);
    watched_.erase(changed.begin(), changed.end());
  }
  scanning_ = false;
  return stopping_ || !ready_.empty();
}

}  // namespace hashmesh::device
