#include "buffer_pool.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "common/status.h"
#include "region.h"

namespace hashmesh {
namespace {

// So that sizes which creep upwards do not make a region each. A large one grows by a quarter at most.
size_t RoundedUp(size_t size_bytes) {
  constexpr size_t kLargeBytes = size_t{8} << 20;
  if (size_bytes <= kLargeBytes) return std::bit_ceil(size_bytes);
  const size_t step_bytes = std::bit_floor(size_bytes) / 4;
  return std::max(size_bytes, (size_bytes + step_bytes - 1) / step_bytes * step_bytes);
}

}  // namespace

struct BufferPool::Shelf {
  // The smallest that fits, or else one that is too small, or else an empty one.
  Buffer Take(size_t size_bytes) {
    const std::scoped_lock lock(mutex);
    if (by_size.empty()) return {};
    const auto fit = by_size.lower_bound(size_bytes);
    return std::move(by_size.extract(fit == by_size.end() ? by_size.begin() : fit).mapped());
  }

  void Put(const Buffer& buffer) {
    const std::scoped_lock lock(mutex);
    by_size.emplace(buffer.size(), buffer);
  }

  std::mutex mutex;
  std::multimap<size_t, Buffer> by_size;
};

struct BufferPool::Loan {
  ~Loan() {
    if (const std::shared_ptr<Shelf> home = shelf.lock()) home->Put(whole);
  }

  std::weak_ptr<Shelf> shelf;
  Buffer whole;
  Buffer::Memory lent;
};

BufferPool::BufferPool(std::shared_ptr<Fleet> fleet) : fleet_(std::move(fleet)) {}

absl::StatusOr<Buffer> BufferPool::Borrow(size_t size_bytes) {
  if (size_bytes == 0) return Buffer();
  const std::shared_ptr<const Daemon> sharer = fleet_->sharer();
  const std::string_view instance = sharer != nullptr ? sharer->instance() : std::string_view();
  const std::shared_ptr<Shelf> shelf = [&] {
    const std::scoped_lock lock(mutex_);
    if (shelf_ == nullptr || instance != instance_) {
      shelf_ = std::make_shared<Shelf>();
      instance_ = instance;
    }
    return shelf_;
  }();
  Buffer whole = shelf->Take(size_bytes);
  if (whole.size() < size_bytes) whole = fleet_->spares().Take(instance, RoundedUp(size_bytes));
  if (whole.size() == 0) {
    HASHMESH_ASSIGN_OR_RETURN(whole, fleet_->AllocateFrom(sharer.get(), RoundedUp(size_bytes)));
  }
  auto loan = std::make_shared<Loan>();
  loan->shelf = shelf;
  loan->lent = {.data = whole.data(),
                .size_bytes = size_bytes,
                .region_id = whole.region_id(),
                .instance = whole.instance()};
  loan->whole = std::move(whole);
  return Buffer({loan, &loan->lent});
}

absl::StatusOr<Buffer> BufferPool::BorrowRegion(size_t items, size_t size_bytes) {
  constexpr size_t kItemsWithoutRegion = 128;
  if (items <= kItemsWithoutRegion) return Buffer();
  return Borrow(std::max(size_bytes, kSmallestRegionBytes));
}

void BufferPool::Disown() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Shelf> shelf = std::exchange(shelf_, nullptr);
  lock.unlock();
  if (shelf == nullptr) return;
  const std::shared_ptr<const Daemon> sharer = fleet_->sharer();
  if (sharer == nullptr) return;
  const std::scoped_lock reading(shelf->mutex);
  for (const auto& [size_bytes, idle] : std::exchange(shelf->by_size, {})) {
    if (Route{sharer}.Shares(idle)) fleet_->spares().Put(idle, sharer->description().limits());
  }
}

}  // namespace hashmesh
