// A thread that compacts durable indexes, one at a time, and logs those that the disk has failed. Any thread
// may call it. It keeps an index alive only while it looks at it.
#pragma once

#include <list>

#include "device/host/ticker.h"
#include "server/store/stored_index.h"

namespace hashmesh::server {

class Compactor {
 public:
  explicit Compactor(uint64_t min_garbage_bytes);
  // Cuts a compaction short.
  ~Compactor();

  void Watch(const std::shared_ptr<store::StoredIndex>& index);

 private:
  struct Watched {
    std::weak_ptr<store::StoredIndex> index;
    std::chrono::steady_clock::time_point next_try;
  };

  void TendAll();
  void Tend(Watched& watched) const;

  const uint64_t min_garbage_bytes_;
  std::mutex mutex_;
  std::list<Watched> watched_;  // Only the ticker erases from it, or touches `next_try`.
  device::Ticker ticker_;
};

}  // namespace hashmesh::server
