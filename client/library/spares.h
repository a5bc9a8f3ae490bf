// The idle regions that a client's ended streams leave for its next ones. They count against a quota that
// other clients need too, so there are few of them, and a thread of its own frees each after a second. Any
// thread may call it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "hashmesh/buffer.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh {

class Spares {
 public:
  // No daemon is using `region`. The oldest make way for it, within a share of its daemon's `limits`.
  void Put(const Buffer& region, const v1::Limits& limits);
  // The smallest of that daemon's that fits and is not far too large, or else an empty buffer.
  Buffer Take(std::string_view instance, size_t size_bytes);
  // When it returns, all have been let go. False if there were none.
  bool Clear();

 private:
  struct Spare {
    Buffer region;
    std::chrono::steady_clock::time_point expiry;
  };

  void FreeExpired(const std::stop_token& stop);

  std::mutex mutex_;  // Guards what follows, and is held while a spare is freed.
  // The oldest first.
  std::list<Spare> spares_;
  std::condition_variable_any put_;
  std::jthread sweeper_;
};

}  // namespace hashmesh
