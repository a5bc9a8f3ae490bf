#include "server/store/table_link.h"

#include <condition_variable>
#include <cstring>
#include <mutex>

#include "common/status.h"

namespace hashmesh::server::store {
namespace {

using device::kDigestBytes;

constexpr size_t kBatchEntries = 128 * 1024;

}  // namespace

class TableLink::Bell final : public device::Listener {
 public:
  void OnProgress() override {
    const std::scoped_lock lock(mutex_);
    rung_ = true;
    ring_.notify_one();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    ring_.wait(lock, [this] { return std::exchange(rung_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ring_;
  bool rung_ = false;
};

TableLink::TableLink(device::Engine& engine, std::shared_ptr<device::Index> table)
    : engine_(engine), table_(std::move(table)), bell_(std::make_shared<Bell>()) {}

absl::Status TableLink::Restore(std::span<const device::IndexEntry> entries, bool removed) {
  if (removed != held_removed_ || held_.size() + entries.size() > kBatchEntries) HASHMESH_TRY(Flush());
  held_removed_ = removed;
  held_.insert(held_.end(), entries.begin(), entries.end());
  return absl::OkStatus();
}

absl::Status TableLink::Flush() {
  absl::Status status = held_.empty() ? absl::OkStatus() : Load(held_);
  held_.clear();
  return status;
}

absl::StatusOr<device::IndexResults> TableLink::Scan(uint64_t cursor) {
  return Run({}, {.op = device::IndexOp::kScan, .cursor = cursor});
}

absl::Status TableLink::Load(std::span<const device::IndexEntry> entries) {
  device::Buffer keys = engine_.Allocate(entries.size() * kDigestBytes);
  device::IndexRequest request{
      .op = held_removed_ ? device::IndexOp::kRestoreRemoval : device::IndexOp::kRestore,
      .values = engine_.Allocate(entries.size() * sizeof(uint64_t)),
      .tags = engine_.Allocate(entries.size() * sizeof(uint64_t))};
  for (size_t i = 0; i < entries.size(); ++i) {
    memcpy(keys.data.get() + i * kDigestBytes, entries[i].key, kDigestBytes);
    request.values.As<uint64_t>()[i] = entries[i].value;
    request.tags.As<uint64_t>()[i] = entries[i].tag;
  }
  absl::Status status = Run(std::move(keys), std::move(request)).status();
  if (!absl::IsResourceExhausted(status) || entries.size() == 1) return status;
  // A turn needs room for its worst case, so an index that small turns filled must be loaded in small ones.
  HASHMESH_TRY(Load(entries.first(entries.size() / 2)));
  return Load(entries.subspan(entries.size() / 2));
}

absl::StatusOr<device::IndexResults> TableLink::Run(device::Buffer keys, device::IndexRequest request) {
  if (stream_ == nullptr) {
    HASHMESH_ASSIGN_OR_RETURN(stream_, engine_.Open({device::IndexSpec{table_}}, bell_));
  }
  const uint64_t count = keys.size / kDigestBytes;
  auto marks = std::make_shared<device::Marks>();
  marks->index_request = std::move(request);
  stream_->Submit({.data = std::move(keys), .count = count, .marks = std::move(marks)});
  device::IndexResults results;
  while (stream_->status().ok()) {
    if (const std::optional<device::Batch> batch = stream_->Take()) {
      if (batch->marks != nullptr && batch->marks->index_results) results = *batch->marks->index_results;
      if (batch->ends_answer) return results;
    } else if (!stream_->Advance() && stream_->Watch()) {
      bell_->Wait();
    }
  }
  return std::exchange(stream_, nullptr)->status();
}

}  // namespace hashmesh::server::store
