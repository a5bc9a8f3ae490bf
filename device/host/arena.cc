#include "device/host/arena.h"

#include <sys/mman.h>

#include <algorithm>

#include "common/status.h"

namespace hashmesh::device {
namespace {

// Only the huge pages that lie wholly inside, since the others hold its neighbours too.
void GivePagesBack(void* piece, size_t size) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  std::align(kHugePageBytes, 0, piece, size);
  madvise(piece, size / kHugePageBytes * kHugePageBytes, MADV_DONTNEED);
}

}  // namespace

Arena::Arena(Buffer block, bool pageable) : block_(std::move(block)), pageable_(pageable) {
  Insert(0, block_.size);
}

Buffer Arena::Allocate(size_t size, Need need) {
  const size_t rounded = (std::max<size_t>(size, 1) + kAlignment - 1) / kAlignment * kAlignment;
  std::unique_lock lock(mutex_);
  const auto best = by_size_.lower_bound({rounded, 0});
  if (best == by_size_.end()) return {};
  if (need != Need::kMust && used_bytes_ + rounded > block_.size / 8 * 7) return {};
  if (need == Need::kLasting && lasting_bytes_ + rounded > block_.size / 4 * 3) return {};
  if (need == Need::kLasting) lasting_bytes_ += rounded;
  const size_t free_size = best->first;
  const size_t offset = best->second;
  Erase(offset, free_size);
  if (free_size > rounded) Insert(offset + rounded, free_size - rounded);
  used_bytes_ += rounded;
  lock.unlock();
  const auto free = [arena = shared_from_this(), offset, rounded, need](uint8_t* /*piece*/) {
    arena->Free(offset, rounded, need);
  };
  return {{block_.data.get() + offset, free}, size, block_.place};
}

void Arena::Free(size_t offset, size_t size, Need need) {
  if (pageable_ && size >= kLargePieceBytes) GivePagesBack(block_.data.get() + offset, size);
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= size;
  if (need == Need::kLasting) lasting_bytes_ -= size;
  if (const auto after = size_by_offset_.find(offset + size); after != size_by_offset_.end()) {
    size += after->second;
    Erase(after->first, after->second);
  }
  if (auto before = size_by_offset_.lower_bound(offset); before != size_by_offset_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      size += before->second;
      Erase(before->first, before->second);
    }
  }
  Insert(offset, size);
}

void Arena::Insert(size_t offset, size_t size) {
  size_by_offset_.emplace(offset, size);
  by_size_.emplace(size, offset);
}

void Arena::Erase(size_t offset, size_t size) {
  size_by_offset_.erase(offset);
  by_size_.erase({size, offset});
}

PipeStats Arena::Fill() const {
  const std::scoped_lock lock(mutex_);
  return {used_bytes_, block_.size};
}

absl::Status Arena::Full() const {
  const bool pinned = block_.place == Place::kPinned;
  return Exhausted(pinned ? "pinned" : "device", " memory is full: the limit is ", block_.size, " bytes ",
                   pinned ? "(--arena-bytes)" : "(--device-bytes)");
}

Buffer AllocateHeap(size_t size) {
  return {{new uint8_t[size], std::default_delete<uint8_t[]>()}, size, Place::kHeap};
}

}  // namespace hashmesh::device
