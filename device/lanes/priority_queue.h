// A warp's priority queue, which keeps the smallest entries that it is offered. All lanes call it with the
// same arguments, and get the same results. `Less` must order any two entries that are in it at once.
#pragma once

#include "device/lanes/collectives.h"

namespace hashmesh::device {

// Up to 32 entries in ascending order, one to a lane. A ballot finds a newcomer's place, and a shuffle makes
// room.
template <class T>
struct SortedNode {
  Lanes<T> entries;
  uint32_t size;

  // Evicts the largest entry if the node is full, and that may be the newcomer.
  template <class Less>
  HASHMESH_NODE void Insert(const T& value, const Less& less) {
    const uint32_t place = Rank(value, less);
    const Lanes<T> moved = Shuffle(entries, [&](uint32_t lane) { return lane > place ? lane - 1 : lane; });
    entries = Map([&](uint32_t lane) { return lane == place ? value : moved[lane]; });
    size = Min(size + 1, kWarpLanes);
  }

  // These two return the smallest entry, and need one.
  HASHMESH_NODE T Pop() {
    const T smallest = Broadcast(entries, 0);
    entries = Shuffle(entries, [](uint32_t lane) { return Min(lane + 1, kWarpLanes - 1); });
    --size;
    return smallest;
  }

  template <class Less>
  HASHMESH_NODE T ReplaceSmallest(const T& value, const Less& less) {
    const T smallest = Pop();
    Insert(value, less);
    return smallest;
  }

  // How many entries come before `value`.
  template <class Less>
  [[nodiscard]] HASHMESH_NODE uint32_t Rank(const T& value, const Less& less) const {
    return CountOnes(Ballot([&](uint32_t lane) { return lane < size && !less(value, entries[lane]); }));
  }
};

// Up to 32 nodes, in no order among themselves, so that an operation changes only one. That one is in
// registers and the rest are in `storage`. Lane i knows node i's size and ends.
template <class T, class Less>
class PriorityQueue {
 public:
  static constexpr uint32_t kMostEntries = kWarpLanes * kWarpLanes;

  // `storage` has room for `capacity` entries, rounded up to whole nodes.
  HASHMESH_NODE PriorityQueue(T* storage, uint32_t capacity, const Less& less)
      : storage_(storage), capacity_(capacity), less_(less) {}

  [[nodiscard]] HASHMESH_NODE uint32_t size() const { return size_; }

  // Whether `Insert` would keep `value`. Any one lane may ask.
  [[nodiscard]] HASHMESH_NODE bool Admits(const T& value) const {
    return size_ < capacity_ || less_(value, largest_.value);
  }

  // Evicts the largest entry if the queue is full, and that may be the newcomer.
  HASHMESH_NODE void Insert(const T& value) {
    if (!Admits(value)) return;
    if (size_ < capacity_) {
      Open(CountLowOnes(Ballot([&](uint32_t lane) { return sizes_[lane] == kWarpLanes; })));
      ++size_;
    } else {
      Open(largest_.node);
      --node_.size;
    }
    node_.Insert(value, less_);
    Summarize();
  }

  // These two return the smallest entry, and need one.
  HASHMESH_NODE T Pop() {
    Open(Find(smallests_, /*largest=*/false).node);
    const T smallest = node_.Pop();
    --size_;
    Summarize();
    return smallest;
  }

  HASHMESH_NODE T ReplaceSmallest(const T& value) {
    Open(Find(smallests_, /*largest=*/false).node);
    const T smallest = node_.ReplaceSmallest(value, less_);
    Summarize();
    return smallest;
  }

  // Leaves the whole queue in its storage and in the 32 `sizes`, for another warp to restore.
  HASHMESH_NODE void Save(uint32_t* sizes) const {
    Store();
    Each([&](uint32_t lane) { sizes[lane] = sizes_[lane]; });
  }

  HASHMESH_NODE void Restore(const uint32_t* sizes) {
    Each([&](uint32_t lane) {
      sizes_[lane] = sizes[lane];
      if (sizes[lane] == 0) return;
      smallests_[lane] = storage_[lane * kWarpLanes];
      largests_[lane] = storage_[lane * kWarpLanes + sizes[lane] - 1];
    });
    size_ = Reduce(sizes_, Plus{});
    Load(0);
    Summarize();
  }

 private:
  struct End {
    T value;
    uint32_t node;  // kWarpLanes for none.
  };

  HASHMESH_NODE void Open(uint32_t node) {
    if (node == open_) return;
    Store();
    Load(node);
  }

  // An entry of a node is only ever stored and loaded by its own lane.
  HASHMESH_NODE void Store() const {
    Each([&](uint32_t lane) {
      if (lane < node_.size) storage_[open_ * kWarpLanes + lane] = node_.entries[lane];
    });
  }

  HASHMESH_NODE void Load(uint32_t node) {
    open_ = node;
    node_.size = Broadcast(sizes_, node);
    Each([&](uint32_t lane) {
      if (lane < node_.size) node_.entries[lane] = storage_[node * kWarpLanes + lane];
    });
  }

  HASHMESH_NODE void Summarize() {
    const T smallest = Broadcast(node_.entries, 0);
    const T largest = Broadcast(node_.entries, Max(node_.size, 1U) - 1);
    Each([&](uint32_t lane) {
      if (lane != open_) return;
      sizes_[lane] = node_.size;
      smallests_[lane] = smallest;
      largests_[lane] = largest;
    });
    if (size_ == capacity_) largest_ = Find(largests_, /*largest=*/true);
  }

  [[nodiscard]] HASHMESH_NODE End Find(const Lanes<T>& ends, bool largest) const {
    const auto candidates =
        Map([&](uint32_t lane) { return End{ends[lane], sizes_[lane] != 0 ? lane : kWarpLanes}; });
    const auto better = [&](const End& a, const End& b) {
      if (a.node == kWarpLanes || b.node == kWarpLanes) return a.node < b.node ? a : b;
      return less_(a.value, b.value) == largest ? b : a;
    };
    return Reduce(candidates, better, DivideUp(capacity_, kWarpLanes));
  }

  T* storage_;
  uint32_t capacity_;
  Less less_;
  uint32_t size_ = 0;
  uint32_t open_ = 0;
  SortedNode<T> node_{};
  Lanes<uint32_t> sizes_{};
  Lanes<T> smallests_{};
  Lanes<T> largests_{};
  End largest_{};  // While the queue is full.
};

}  // namespace hashmesh::device
