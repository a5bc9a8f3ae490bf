#include "server/compactor.h"

#include <spdlog/spdlog.h>

namespace hashmesh::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLookEvery(100);
constexpr std::chrono::seconds kRetryAfter(10);

}  // namespace

Compactor::Compactor(uint64_t min_garbage_bytes)
    : min_garbage_bytes_(min_garbage_bytes), ticker_(kLookEvery, [this] { TendAll(); }) {}

Compactor::~Compactor() {
  const std::scoped_lock lock(mutex_);
  for (const Watched& watched : watched_) {
    if (const auto index = watched.index.lock()) index->StopCompacting();
  }
}

void Compactor::Watch(const std::shared_ptr<store::StoredIndex>& index) {
  const std::scoped_lock lock(mutex_);
  watched_.push_back({index});
}

void Compactor::TendAll() {
  std::unique_lock lock(mutex_);
  watched_.remove_if([](const Watched& watched) { return watched.index.expired(); });
  for (Watched& watched : watched_) {
    lock.unlock();
    Tend(watched);
    lock.lock();
  }
}

void Compactor::Tend(Watched& watched) const {
  const std::shared_ptr<store::StoredIndex> index = watched.index.lock();
  if (index == nullptr || Clock::now() < watched.next_try) return;
  if (const absl::Status failure = index->ReadStats().log.status; absl::IsFailedPrecondition(failure)) {
    spdlog::error("index '{}': {}", index->name(), std::string(failure.message()));
    watched.next_try = Clock::time_point::max();
  }
  if (!index->WantsCompaction(min_garbage_bytes_)) return;
  if (const absl::Status status = index->Compact(); !status.ok()) {
    spdlog::warn("index '{}' is not compacted yet: {}", index->name(), std::string(status.message()));
    watched.next_try = Clock::now() + kRetryAfter;
  }
}

}  // namespace hashmesh::server
