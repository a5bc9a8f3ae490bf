#include "device/host/port.h"

#include <bit>

namespace hashmesh::device {
namespace {

// Notes are posted, and slots borrowed, this many at a time, to spare the locks.
constexpr size_t kNoteBurst = 16;
constexpr size_t kSlotBurst = 64;

}  // namespace

Port::~Port() {
  if (cancelled_) Post({.port = index_, .note = Note::kReset});
  Flush();
}

bool Port::TakeSlot(Tile& tile, Load load, bool has_cell) {
  if (has_cell ? free_own_ == kAllOwn : free_own_ != 0) {
    tile.slot = index_ * kOwnSlots + std::countr_zero(free_own_);
    tile.turn = mesh_.ReceiptOf(tile.slot).turn + 1;
    free_own_ &= free_own_ - 1;
  } else if (const std::optional<FreeSlot> slot = has_cell ? Borrow(load) : std::nullopt) {
    tile.slot = slot->slot;
    tile.turn = slot->turn + 1;
  } else {
    return false;
  }
  tile.port = index_;
  return true;
}

std::optional<FreeSlot> Port::Borrow(Load load) {
  SlotPool& pool = mesh_.pool(load);
  Borrowed& borrowed = borrowed_[static_cast<int>(load)];
  const size_t left = pool.free_count() + borrowed.spare.size();
  if (borrowed.in_use >= left) return std::nullopt;
  if (borrowed.spare.empty())
    pool.Balance(borrowed.spare,
                 std::min({kSlotBurst, borrowed.in_use + 4, (left - borrowed.in_use + 1) / 2}));
  if (borrowed.spare.empty()) return std::nullopt;
  ++borrowed.in_use;
  const FreeSlot slot = borrowed.spare.back();
  borrowed.spare.pop_back();
  return slot;
}

void Port::GiveBack(const Tile& tile, bool posted) {
  for (const Load load : {Load::kLink, Load::kCompute}) {
    if (!mesh_.pool(load).Owns(tile.slot)) continue;
    Borrowed& borrowed = borrowed_[static_cast<int>(load)];
    --borrowed.in_use;
    borrowed.spare.push_back({tile.slot, static_cast<uint8_t>(posted ? tile.turn : tile.turn - 1)});
    return;
  }
  free_own_ |= 1U << (tile.slot % kOwnSlots);
}

void Port::Post(const Tile& tile) {
  notes_.push_back(tile);
  if (notes_.size() == kNoteBurst) SendNotes();
}

void Port::PostRoom(const Tile& tile) {
  Post({.slot = tile.slot, .port = index_, .note = Note::kRoom, .output = tile.output});
}

void Port::PostCancel() {
  if (!std::exchange(cancelled_, true)) Post({.port = index_, .note = Note::kCancel});
}

void Port::Flush() {
  SendNotes();
  for (const Load load : {Load::kLink, Load::kCompute}) {
    Borrowed& borrowed = borrowed_[static_cast<int>(load)];
    const size_t kept = std::min(kSlotBurst, borrowed.in_use);
    if (borrowed.spare.size() > 2 * kept) mesh_.pool(load).Balance(borrowed.spare, kept);
  }
}

void Port::SendNotes() {
  if (notes_.empty()) return;
  mesh_.Post(notes_);
  notes_.erase(notes_.begin(), notes_.end());  // Unlike clear, this keeps the capacity.
}

}  // namespace hashmesh::device
