// Hands out pieces of one block of memory, which it never touches, so the block may be a GPU's. Any thread
// may call it, and each piece keeps the arena alive.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <mutex>

#include "device/batch.h"
#include "device/host/spin.h"
#include "device/stats.h"

namespace hashmesh::device {

class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Pieces start on the boundaries of a GPU's cache lines.
  static constexpr size_t kAlignment = 128;

  explicit Arena(Buffer block);

  // Has no data if no free piece is large enough.
  Buffer Allocate(size_t size) { return Allocate(size, block_.size); }
  // For callers that can do without. It fills only so many eighths of the block, and leaves the rest to those
  // that cannot.
  Buffer AllocateIfAmple(size_t size, size_t eighths = 7) {
    return Allocate(size, block_.size / 8 * eighths);
  }

  PipeStats Fill() const;

 private:
  Buffer Allocate(size_t size, size_t most_used_bytes);
  void Free(size_t offset, size_t size);
  void Insert(size_t offset, size_t size);
  void Erase(size_t offset, size_t size);

  const Buffer block_;
  mutable BriefMutex mutex_;
  size_t used_bytes_ = 0;
  // The free pieces, no two of them adjacent.
  absl::btree_map<size_t, size_t> size_by_offset_;
  absl::btree_set<std::pair<size_t, size_t>> by_size_;
};

// Never fails, short of the process running out of memory.
Buffer AllocateHeap(size_t size);

}  // namespace hashmesh::device
