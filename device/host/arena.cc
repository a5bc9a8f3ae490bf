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

Arena::Arena(Buffer block, bool pageable) : block_(std::move(block)) {
  Insert(0, block_.size);
  if (pageable) releaser_.emplace(std::chrono::seconds(2), [this] { ReleaseSpares(/*only_stale=*/true); });
}

Buffer Arena::Allocate(size_t size, Need need) {
  const size_t rounded = (std::max<size_t>(size, 1) + kAlignment - 1) / kAlignment * kAlignment;
  // A lasting piece that lay behind a spare would split the free room for good.
  if (releaser_ && need == Need::kLasting) ReleaseSpares(/*only_stale=*/false);
  std::optional<Piece> piece = Take(rounded, need);
  if (releaser_ && !piece) {
    ReleaseSpares(/*only_stale=*/false);
    piece = Take(rounded, need);
  }
  if (!piece) return {};
  const auto free = [arena = shared_from_this(), piece = *piece, need](uint8_t* /*data*/) {
    arena->Free(piece, need);
  };
  return {{block_.data.get() + piece->offset, free}, size, block_.place};
}

std::optional<Arena::Piece> Arena::Take(size_t size, Need need) {
  const std::scoped_lock lock(mutex_);
  if (need != Need::kMust && used_bytes_ + size > block_.size / 8 * 7) return {};
  if (need == Need::kLasting && lasting_bytes_ + size > block_.size / 4 * 3) return {};
  const std::optional<Piece> piece = Cut(size, need);
  if (!piece) return {};
  used_bytes_ += piece->size;
  if (need == Need::kLasting) lasting_bytes_ += piece->size;
  return piece;
}

std::optional<Arena::Piece> Arena::Cut(size_t size, Need need) {
  const auto suits = [&](const Piece& spare) {
    return need == Need::kMust && size <= spare.size && spare.size <= size + size / 4;
  };
  if (const auto spare = std::ranges::find_if(spares_, suits); spare != spares_.end()) {
    const Piece piece{spare->offset, spare->size};
    spares_.erase(spare);
    return piece;
  }
  const auto best = by_size_.lower_bound({size, 0});
  if (best == by_size_.end()) return {};
  const auto [free_size, offset] = *best;
  Erase(offset, free_size);
  if (free_size > size) Insert(offset + size, free_size - size);
  return Piece{offset, size};
}

void Arena::Free(Piece piece, Need need) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= piece.size;
  if (need == Need::kLasting) lasting_bytes_ -= piece.size;
  if (releaser_ && need == Need::kMust && piece.size >= kLargePieceBytes) {
    spares_.push_back(piece);
  } else {
    Join(piece);
  }
}

void Arena::ReleaseSpares(bool only_stale) {
  const std::scoped_lock releasing(releasing_);
  std::unique_lock lock(mutex_);
  std::vector<Piece> released;
  for (const Piece& spare : std::exchange(spares_, {}))
    (spare.stale || !only_stale ? released : spares_).push_back({spare.offset, spare.size, true});
  lock.unlock();
  for (const Piece& spare : released) GivePagesBack(block_.data.get() + spare.offset, spare.size);
  lock.lock();
  for (const Piece& spare : released) Join(spare);
}

void Arena::Join(Piece piece) {
  size_t offset = piece.offset;
  size_t size = piece.size;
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
