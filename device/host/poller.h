// Watches receipts for a device that cannot call the host. Any thread may call it.
//
// One of its threads at a time scans. When that one finds a change it runs the callback itself, which spares
// a small call a thread switch, and wakes another to scan, which spreads large answers over the cores.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "device/node/tile.h"

namespace hashmesh::device {

class Poller {
 public:
  Poller(Receipt* receipts, std::function<void(uint32_t)> changed);
  ~Poller();

  // Calls `changed(slot)` once, when the slot's receipt no longer shows `turn`.
  void Watch(uint32_t slot, uint8_t turn);

 private:
  struct Entry {
    uint32_t slot;
    uint8_t turn;
  };

  void Run();
  bool Scan(std::unique_lock<std::mutex>& lock);

  Receipt* const receipts_;
  const std::function<void(uint32_t)> changed_;

  std::mutex mutex_;
  std::condition_variable followers_;
  std::condition_variable scanner_;
  std::vector<Entry> incoming_;
  std::atomic<bool> attention_ = false;  // Set under the lock, when the scanner should take it.
  std::deque<uint32_t> ready_;
  bool scanning_ = false;
  bool stopping_ = false;
  std::vector<Entry> watched_;  // The scanner's, while there is one.

  std::vector<std::jthread> threads_;
};

}  // namespace hashmesh::device
