// kSmallest works through `count` selections. For each it offers the records to a priority queue of k
// entries, a row at a time, and then pops the queue. Most records lose to the bound or to the queue's
// largest, at the cost of one comparison in one lane.
#pragma once

#include "device/lanes/priority_queue.h"
#include "device/stages/record.h"
#include "device/stages/table.h"

namespace hashmesh::device {

class Selector {
 public:
  HASHMESH_NODE explicit Selector(Work& work)
      : work_(work),
        order_{work.tile.smallest.digests, work.tile.smallest.order},
        queue_(work.tile.smallest.queue, work.tile.smallest.k, order_) {}

  HASHMESH_NODE Outcome Run() {
    auto& saved = work_.Saved<Saved>();
    const Selection* selections = FetchTable(work_, work_.tile.smallest.selections, work_.tile.count);
    if (work_.resumed) {
      at_ = saved.at;
      queue_.Restore(saved.node_sizes);
    }
    for (; at_.selection < work_.tile.count; at_ = {.selection = at_.selection + 1}) {
      if (Offer(selections[at_.selection]) && Drain(selections[at_.selection])) continue;
      Once([&] { saved.at = at_; });
      queue_.Save(saved.node_sizes);
      return Outcome::kYield;
    }
    return Outcome::kDone;
  }

 private:
  struct Cursor {
    uint32_t selection;
    uint32_t offered;
    uint32_t written;
  };

  struct Saved {
    Cursor at;
    uint32_t node_sizes[kWarpLanes];
  };

  // These two return false if the slice ended first.
  HASHMESH_NODE bool Offer(const Selection& selection) {
    const Key bound = selection.bound != kNoRecord ? order_.KeyOf(selection.bound) : Key{.group = ~0U};
    while (at_.offered < selection.count) {
      const auto keys = Map([&](uint32_t lane) {
        const uint32_t i = at_.offered + lane;
        if (i >= selection.count) return Key{.index = kNoRecord};
        return selection.keys != nullptr ? selection.keys[i] : order_.KeyOf(selection.first + i);
      });
      const uint32_t hopeful = Ballot([&](uint32_t lane) {
        return keys[lane].index != kNoRecord && !order_(bound, keys[lane]) && queue_.Admits(keys[lane]);
      });
      for (uint32_t left = hopeful; left != 0; left &= left - 1)
        queue_.Insert(Broadcast(keys, FirstLane(left)));
      at_.offered += kWarpLanes;
      if (hopeful != 0 && work_.SliceIsOver()) return false;
    }
    return true;
  }

  HASHMESH_NODE bool Drain(const Selection& selection) {
    const uint32_t count = Min(work_.tile.smallest.k, selection.count);
    while (at_.written < count) {
      auto row = Map([](uint32_t /*lane*/) { return Key{.index = kNoRecord}; });
      const uint32_t pops = Min(kWarpLanes, queue_.size());
      for (uint32_t i = 0; i < pops; ++i) {
        SetLane(row, i, queue_.Pop());
      }
      Each([&](uint32_t lane) {
        if (at_.written + lane < count) selection.chosen[at_.written + lane] = row[lane];
      });
      at_.written += kWarpLanes;
      if (pops != 0 && work_.SliceIsOver()) return false;
    }
    return true;
  }

  Work& work_;
  KeyOrder order_;
  PriorityQueue<Key, KeyOrder> queue_;
  Cursor at_{};
};

HASHMESH_NODE Step Smallest(Work& work) { return {Selector(work).Run()}; }

}  // namespace hashmesh::device
