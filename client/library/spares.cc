#include "spares.h"

#include <algorithm>
#include <utility>

namespace hashmesh {
namespace {

constexpr std::chrono::seconds kSpareLife{1};
constexpr uint64_t kMostSpareBytes = uint64_t{512} << 20;
constexpr uint64_t kMostSpares = 64;
constexpr uint64_t kQuotaParts = 8;
constexpr size_t kLoosestFit = 4;

}  // namespace

void Spares::Put(const Buffer& region, const v1::Limits& limits) {
  const uint64_t most_bytes = std::min(kMostSpareBytes, limits.region_bytes() / kQuotaParts);
  if (region.size() > most_bytes) return;
  const std::scoped_lock lock(mutex_);
  if (spares_.empty()) put_.notify_one();
  spares_.push_back({region, std::chrono::steady_clock::now() + kSpareLife});
  uint64_t bytes = 0;
  for (const Spare& spare : spares_) bytes += spare.region.size();
  while (bytes > most_bytes || spares_.size() > std::min(kMostSpares, limits.regions() / kQuotaParts)) {
    bytes -= spares_.front().region.size();
    spares_.pop_front();
  }
  if (!sweeper_.joinable())
    sweeper_ = std::jthread([this](const std::stop_token& stop) { FreeExpired(stop); });
}

Buffer Spares::Take(std::string_view instance, size_t size_bytes) {
  const auto fitting_bytes = [&](const Spare& spare) {
    const size_t bytes = spare.region.size();
    const bool fits = bytes >= size_bytes && bytes / kLoosestFit <= size_bytes;
    return fits && spare.region.instance() == instance ? bytes : SIZE_MAX;
  };
  const std::scoped_lock lock(mutex_);
  const auto best = std::ranges::min_element(spares_, {}, fitting_bytes);
  if (best == spares_.end() || fitting_bytes(*best) == SIZE_MAX) return {};
  Buffer region = std::move(best->region);
  spares_.erase(best);
  return region;
}

bool Spares::Clear() {
  const std::scoped_lock lock(mutex_);
  return !std::exchange(spares_, {}).empty();
}

void Spares::FreeExpired(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (put_.wait(lock, stop, [&] { return !spares_.empty(); }) && !stop.stop_requested()) {
    const auto expiry = spares_.front().expiry;
    put_.wait_until(lock, stop, expiry, [] { return false; });
    std::erase_if(spares_, [&](const Spare& spare) { return spare.expiry <= expiry; });
  }
}

}  // namespace hashmesh
