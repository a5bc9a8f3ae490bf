// Hands out pieces of one block of memory, which it never reads or writes, so the block may be a GPU's. Any
// thread may call it, and each piece keeps the arena alive.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/status/status.h>

#include <mutex>

#include "device/batch.h"
#include "device/host/spin.h"
#include "device/host/ticker.h"
#include "device/stats.h"

namespace hashmesh::device {

class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // Pieces start on the boundaries of a GPU's cache lines.
  static constexpr size_t kAlignment = 128;

  static constexpr size_t kLargePieceBytes = size_t{64} << 20;

  // A `pageable` block is private memory of the host, where a page counts from its first use. If each large
  // piece from `Allocate` lay somewhere new, a long stream would make the whole block resident. So a freed
  // one is a spare: it is kept for the next of its size, and gives its pages back if none comes within
  // seconds, or its room is needed.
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

  struct Piece {
    size_t offset;
    size_t size;
    bool stale = false;  // A spare that `ReleaseSpares` has seen before.
  };

  Buffer Allocate(size_t size, Need need);
  std::optional<Piece> Take(size_t size, Need need);
  void Free(Piece piece, Need need);
  void ReleaseSpares(bool only_stale);

  // These need `mutex_`.
  std::optional<Piece> Cut(size_t size, Need need);
  void Join(Piece piece);
  void Insert(size_t offset, size_t size);
  void Erase(size_t offset, size_t size);

  const Buffer block_;
  std::mutex releasing_;  // Held while some spares are in no list. Taken before `mutex_`.
  mutable BriefMutex mutex_;
  size_t used_bytes_ = 0;
  size_t lasting_bytes_ = 0;
  // The free pieces, no two of them adjacent.
  absl::btree_map<size_t, size_t> size_by_offset_;
  absl::btree_set<std::pair<size_t, size_t>> by_size_;
  std::vector<Piece> spares_;
  std::optional<Ticker> releaser_;  // If it is pageable.
};

// Never fails, short of the process running out of memory.
Buffer AllocateHeap(size_t size);

}  // namespace hashmesh::device
