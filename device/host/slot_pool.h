// Slots that ports borrow beyond their own. Any thread may call it.
//
// A port may hold no more than the pool has left. So one port alone gets half, n busy ports settle at equal
// shares, and a newcomer always finds some.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "device/host/spin.h"

namespace hashmesh::device {

// A slot that no tile holds. It comes with its last turn, which would be a cache miss to read from its
// receipt.
struct FreeSlot {
  uint16_t slot;
  uint8_t turn;
};

class SlotPool {
 public:
  SlotPool(uint32_t first, uint32_t count) : first_(first), count_(count), free_(count), free_count_(count) {
    for (uint32_t i = 0; i < count; ++i) free_[i].slot = first + count - 1 - i;
  }

  [[nodiscard]] bool Owns(uint32_t slot) const { return slot - first_ < count_; }
  [[nodiscard]] size_t free_count() const { return free_count_.load(std::memory_order_relaxed); }

  // Moves slots between the pool and `spare` until that has `wanted`, or the pool has none.
  void Balance(std::vector<FreeSlot>& spare, size_t wanted) {
    const std::scoped_lock lock(mutex_);
    for (; spare.size() > wanted; spare.pop_back()) free_.push_back(spare.back());
    for (; spare.size() < wanted && !free_.empty(); free_.pop_back()) spare.push_back(free_.back());
    free_count_.store(free_.size(), std::memory_order_relaxed);
  }

 private:
  const uint32_t first_;
  const uint32_t count_;
  alignas(64) BriefMutex mutex_;
  std::vector<FreeSlot> free_;
  std::atomic<size_t> free_count_;
};

}  // namespace hashmesh::device
