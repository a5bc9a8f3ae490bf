// The open calls that add to an index under a replay id. A call that resumes one of them must stop it first:
// the daemon may not have noticed its broken connection, and it could still read shared memory that its
// client goes on to reuse, and add what it finds there. Any thread may call this.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "device/pipeline.h"

namespace hashmesh::server {

class Replays {
 public:
  class Member {
   public:
    virtual ~Member() = default;
    // Cancels the call, and returns whether its work has ended. Called on any thread. It must not block.
    virtual bool Stop() = 0;
  };

  // A call that `resumes` stops the others with its index and replay. It is refused until they have stopped.
  [[nodiscard]] bool Enter(const device::DedupSpec& spec, const std::shared_ptr<Member>& call, bool resumes) {
    std::vector<std::shared_ptr<Member>> others;
    {
      const std::scoped_lock lock(mutex_);
      std::erase_if(entries_, [](const Entry& entry) { return entry.call.expired(); });
      bool entered = false;
      for (const Entry& entry : entries_) {
        if (entry.index != spec.index.get() || entry.replay != spec.replay) continue;
        entered |= others.emplace_back(entry.call.lock()) == call;
      }
      if (entered) return true;
      entries_.push_back({spec.index.get(), spec.replay, call});
    }
    bool stopped = true;
    for (const std::shared_ptr<Member>& other : others) {
      if (resumes && other != nullptr && !other->Stop()) stopped = false;
    }
    return stopped;
  }

 private:
  struct Entry {
    const device::Index* index;
    uint64_t replay;
    std::weak_ptr<Member> call;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace hashmesh::server
