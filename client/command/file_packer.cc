#include "file_packer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "common/status.h"
#include "input.h"

namespace hashmesh::command {
namespace {

// The daemon needs many large files at once to fill its lanes. But a region costs as much to make as to use a
// dozen times, so a job is still cut into many batches.
constexpr uint64_t kLargestBatchBytes = uint64_t{16} << 20;
constexpr uint64_t kBatchesInAJob = 256;
constexpr size_t kBatchesInFlight = 16;
// Lanes run in step, so files are sorted by size: this many at a time, so that output still flows.
constexpr size_t kFilesSortedAtOnce = 4096;
constexpr size_t kMostFilesInABatch = 16384;

bool ReadExactly(const std::string& path, std::span<char> into) {
  absl::StatusOr<Input> input = Input::Open(path);
  std::array<char, 1> beyond{};
  return input.ok() && input->Fill(into).value_or(SIZE_MAX) == into.size() &&
         input->Fill(beyond).value_or(1) == 0;
}

}  // namespace

FilePacker::FilePacker(const Client& client, const Pipeline& pipeline,
                       std::span<const std::optional<uint64_t>> sizes_bytes, Handler handler)
    : handler_(std::move(handler)), order_(sizes_bytes.size()), places_(sizes_bytes.size()) {
  uint64_t total_bytes = 0;
  for (const std::optional<uint64_t>& size : sizes_bytes) total_bytes += Takes(size) ? *size : 0;
  const bool shared = client.shared_memory().ok();
  const uint64_t batch_bytes =
      std::clamp(std::bit_floor(total_bytes / kBatchesInAJob), kLargestFileBytes, kLargestBatchBytes);
  std::iota(order_.begin(), order_.end(), 0);
  for (size_t first = 0; first < order_.size(); first += kFilesSortedAtOnce) {
    const auto some = std::span(order_).subspan(first, std::min(kFilesSortedAtOnce, order_.size() - first));
    std::ranges::stable_sort(some, std::greater(), [&](size_t file) { return sizes_bytes[file]; });
  }

  for (const size_t file : order_) {
    if (!Takes(sizes_bytes[file])) continue;
    const auto size = static_cast<uint32_t>(*sizes_bytes[file]);
    if (batches_.empty() || batches_.back().size_bytes + size > batch_bytes ||
        batches_.back().files.size() == kMostFilesInABatch) {
      batches_.emplace_back();
    }
    FileBatch& batch = batches_.back();
    places_[file] = {.batch = &batch, .offset = batch.size_bytes, .size_bytes = size};
    batch.files.push_back(file);
    batch.sizes.push_back(size);
    batch.size_bytes += size;
    file_at_.emplace_back();
  }

  // The socket's requests are smaller, so it keeps the stream's own limits.
  const StreamOptions whole_batches{.batch_bytes = batch_bytes, .batches_in_flight = kBatchesInFlight};
  stream_ = client.Open(
      pipeline, [this](const Results& results) { return Deliver(results); },
      shared ? whole_batches : StreamOptions());
}

absl::Status FilePacker::Pack(size_t file, const std::string& path) {
  Place& place = places_[file];
  FileBatch& batch = *place.batch;
  HASHMESH_ASSIGN_OR_RETURN(char* data, Open(batch));
  place.read = ReadExactly(path, {data + place.offset, place.size_bytes});
  {
    const std::scoped_lock lock(batch.mutex);
    if (++batch.packed < batch.files.size()) return absl::OkStatus();
  }
  return Send(batch);
}

absl::StatusOr<char*> FilePacker::Open(FileBatch& batch) {
  const std::scoped_lock batch_lock(batch.mutex);
  if (batch.buffer.size() != batch.size_bytes) {
    const std::scoped_lock stream_lock(stream_mutex_);
    HASHMESH_ASSIGN_OR_RETURN(batch.buffer, stream_->Borrow(batch.size_bytes));
  }
  return batch.buffer.data();
}

absl::Status FilePacker::Send(FileBatch& batch) {
  const Buffer buffer = std::move(batch.buffer);
  const std::scoped_lock lock(stream_mutex_);
  for (const size_t file : batch.files) file_at_[sent_++] = file;
  HASHMESH_TRY(stream_->Send(buffer, {.data = buffer.view(), .sizes = batch.sizes}));
  return sent_ == file_at_.size() ? stream_->Finish() : absl::OkStatus();
}

absl::Status FilePacker::Deliver(const Results& results) {
  for (size_t i = 0; i < results.digests.size(); ++i) {
    const size_t file = file_at_[results.first_index + i];
    handler_(file, places_[file].read ? std::optional(results.digests[i]) : std::nullopt);
  }
  return absl::OkStatus();
}

}  // namespace hashmesh::command
