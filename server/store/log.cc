#include "server/store/log.h"

#include <algorithm>
#include <future>

#include "common/status.h"

namespace hashmesh::server::store {
namespace {

// Allocating ahead lets most turns reserve without waiting for the log's thread.
constexpr uint64_t kLeastAheadBytes = uint64_t{1} << 20;
constexpr uint64_t kMostAheadBytes = uint64_t{256} << 20;

}  // namespace

void Log::Start(SegmentWriter segment) {
  const std::scoped_lock lock(mutex_);
  segment_ = std::move(segment);
  NoteSegment();
  thread_ = std::thread([this] { Run(); });
}

void Log::Stop(const absl::Status& reason) {
  {
    const std::scoped_lock lock(mutex_);
    stats_.status.Update(reason);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Log::Reserve(uint64_t entries, Done done) {
  const uint64_t bytes = FramedBytes(entries);
  std::unique_lock lock(mutex_);
  const absl::Status status = stats_.status;
  if (status.ok() && unsynced_bytes_ + bytes > spare_bytes_) {
    chores_.emplace_back([this, bytes, done = std::move(done)] { done(Grant(bytes)); });
    wake_.notify_one();
    return;
  }
  promised_bytes_ = bytes;
  lock.unlock();
  done(status);
}

void Log::Append(device::Buffer entries, bool removed, Done done) {
  std::unique_lock lock(mutex_);
  if (entries.data != nullptr) promised_bytes_ = 0;
  const absl::Status status = stats_.status;
  if (status.ok() && unsynced_bytes_ + entries.size != 0) {
    unsynced_bytes_ += FramedBytes(EntriesOf(entries).size());
    turns_.push_back({std::move(entries), removed, std::move(done)});
    wake_.notify_one();
    return;
  }
  lock.unlock();
  done(status);
}

absl::StatusOr<uint64_t> Log::Switch(SegmentWriter next) {
  const auto left = std::make_shared<std::promise<absl::StatusOr<uint64_t>>>();
  std::future<absl::StatusOr<uint64_t>> result = left->get_future();
  {
    const std::scoped_lock lock(mutex_);
    HASHMESH_TRY(stats_.status);
    chores_.emplace_back([this, left, &next] { left->set_value(SwitchTo(next)); });
  }
  wake_.notify_one();
  return result.get();
}

LogStats Log::ReadStats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Log::Run() {
  for (bool last = false; !last;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !chores_.empty() || !turns_.empty(); });
    last = stopping_;
    const std::vector<std::function<void()>> chores = std::exchange(chores_, {});
    std::vector<Turn> turns = std::exchange(turns_, {});
    lock.unlock();
    for (const auto& chore : chores) chore();
    Commit(std::move(turns));
  }
  // All is synced already, and the next start seals it if this cannot.
  if (broken_.ok()) segment_->Seal().IgnoreError();
  segment_.reset();
}

absl::Status Log::Grant(uint64_t bytes) {
  HASHMESH_TRY(broken_);
  std::unique_lock lock(mutex_);
  const uint64_t needed = unsynced_bytes_ + bytes;
  lock.unlock();
  const uint64_t ahead =
      std::clamp(std::max(2 * needed, segment_->size_bytes() / 8), kLeastAheadBytes, kMostAheadBytes);
  if (!segment_->Allocate(needed + ahead).ok()) HASHMESH_TRY(segment_->Allocate(needed));
  lock.lock();
  // This writer may have been cancelled, and the next have had its promise already.
  promised_bytes_ = std::max(promised_bytes_, bytes);
  NoteSegment();
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Log::SwitchTo(SegmentWriter& next) {
  HASHMESH_TRY(broken_);
  // The room that was promised moves too, and no more is promised meanwhile.
  std::unique_lock lock(mutex_);
  spare_bytes_ = 0;
  const uint64_t owed = unsynced_bytes_ + promised_bytes_;
  lock.unlock();
  HASHMESH_TRY(next.Allocate(owed));
  BreakOn(segment_->Seal());
  HASHMESH_TRY(broken_);
  const uint64_t left_bytes = std::exchange(*segment_, std::move(next)).size_bytes();
  lock.lock();
  NoteSegment();
  return left_bytes;
}

void Log::Commit(std::vector<Turn> turns) {
  uint64_t bytes = 0;
  for (const Turn& turn : turns) bytes += FramedBytes(EntriesOf(turn.entries).size());
  if (bytes != 0 && broken_.ok()) {
    const auto start = std::chrono::steady_clock::now();
    BreakOn(WriteAndSync(turns));
    const std::scoped_lock lock(mutex_);
    unsynced_bytes_ -= bytes;
    ++stats_.syncs;
    stats_.sync_time += std::chrono::steady_clock::now() - start;
    NoteSegment();
  }
  for (Turn& turn : turns) turn.entries = {};
  for (const Turn& turn : turns) turn.done(broken_);
}

absl::Status Log::WriteAndSync(const std::vector<Turn>& turns) {
  for (const Turn& turn : turns) HASHMESH_TRY(segment_->Write(EntriesOf(turn.entries), turn.removed));
  return segment_->Sync();
}

void Log::BreakOn(const absl::Status& status) {
  if (status.ok()) return;
  segment_->Abandon();
  broken_ = absl::FailedPreconditionError(
      absl::StrCat("the index is closed until the daemon is restarted: ", status.message()));
  const std::scoped_lock lock(mutex_);
  stats_.status.Update(broken_);
}

void Log::NoteSegment() {
  spare_bytes_ = segment_->spare_bytes();
  stats_.segment_bytes = segment_->size_bytes();
}

}  // namespace hashmesh::server::store
