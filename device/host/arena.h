// Hands out pieces of one block of memory, which it never reads or writes, so the block may be a GPU's. Any
// thread may call it, and each piece keeps the arena alive.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/status/status.h>

#include <mutex>

#include "device/batch.h"
#include "device/host/spin.h"
#include "device/stats.h"

namespace hashmesh::device {

class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Pieces start on the boundaries of a GPU's cache lines.
  static constexpr size_t kAlignment = 128;

  // Smaller pieces come and go too often to pay for fresh pages.
  static constexpr size_t kLargePieceBytes = size_t{64} << 20;

  // A `pageable` block is private memory of the host. Its large pieces give their pages back when they are
  // freed: each may lie somewhere new, and over a long stream they would make the whole block resident.
  explicit Arena(Buffer block, bool pageable = false);

  // Has no data if no free piece is large enough.
  Buffer Allocate(size_t size) { return Allocate(size, Need::kMust); }
  // For callers that can do without. It leaves an eighth of the block to those that cannot.
  Buffer AllocateIfAmple(size_t size) { return Allocate(size, Need::kCanDoWithout); }
  // Likewise, for what outlives calls. Such pieces take at most three quarters of the block together.
  Buffer AllocateLasting(size_t size) { return Allocate(size, Need::kLasting); }

  size_t capacity_bytes() const { return block_.size; }
  PipeStats Fill() const;
  // The error for a caller that got no piece and cannot do without.
  absl::Status Full() const;

 private:
  enum class Need : uint8_t { kMust, kCanDoWithout, kLasting };

  Buffer Allocate(size_t size, Need need);
  void Free(size_t offset, size_t size, Need need);
  void Insert(size_t offset, size_t size);
  void Erase(size_t offset, size_t size);

  const Buffer block_;
  const bool pageable_;
  mutable BriefMutex mutex_;
  size_t used_bytes_ = 0;
  size_t lasting_bytes_ = 0;
  // The free pieces, no two of them adjacent.
  absl::btree_map<size_t, size_t> size_by_offset_;
  absl::btree_set<std::pair<size_t, size_t>> by_size_;
};

// Never fails, short of the process running out of memory.
Buffer AllocateHeap(size_t size);

}  // namespace hashmesh::device
