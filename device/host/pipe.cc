#include "device/host/pipe.h"

#include <cstring>

namespace hashmesh::device {
namespace {

constexpr size_t kReserveBytes = size_t{kReserveResults} * kDigestBytes;

ptrdiff_t ChargeOf(const Buffer& buffer) {
  return buffer.place == Place::kShared ? 0 : static_cast<ptrdiff_t>(buffer.size);
}

ptrdiff_t ChargeOf(const Batch& batch) { return ChargeOf(batch.data) + ChargeOf(batch.sizes); }

bool Follows(const Buffer& first, const Buffer& second) {
  const bool same_owner = !first.data.owner_before(second.data) && !second.data.owner_before(first.data);
  return second.size == 0 || (first.data.get() + first.size == second.data.get() && same_owner);
}

}  // namespace

Pipe::Pipe(Resources& resources, PipeKind kind, uint16_t port, Limits limits, Tally* accepted)
    : resources_(resources),
      kind_(kind),
      limits_(limits),
      tallies_(resources.ports[port].pipes[static_cast<int>(kind)]),
      accepted_(accepted),
      reserve_(resources.reserves.data.get() + port * kReserveBytes) {
  tallies_.capacity_bytes.Set(limits.bytes);
}

Pipe::~Pipe() {
  tallies_.used_bytes.Set(0);
  tallies_.capacity_bytes.Set(0);
}

Buffer Pipe::Reserve(size_t size, size_t expected, Device writer) {
  if (!HasRoom()) return {};
  Buffer& chunk = chunks_[static_cast<int>(writer)];
  if (chunk.size < size) {
    // A busy pipe takes as much again as it holds, so that small batches seldom meet at the arena's lock.
    const size_t wanted = std::min(std::max(expected, used_bytes_), limits_.bytes - used_bytes_);
    chunk = AllocateChunk(std::max(size, wanted), writer);
  }
  Buffer cells;
  if (chunk.data != nullptr) {
    cells = chunk.Slice(0, size);
    chunk = chunk.size > size ? chunk.Slice(size, chunk.size - size) : Buffer{};
  } else if (!reserve_in_use_ && size <= kReserveBytes) {
    reserve_in_use_ = true;
    cells = {{std::shared_ptr<void>(), reserve_}, size, Place::kPinned};
  } else {
    return {};
  }
  Charge(ChargeOf(cells));
  return cells;
}

Buffer Pipe::AllocateChunk(size_t size, Device writer) {
  const bool stays_on_device = kind_ == PipeKind::kInner && writer == resources_.MainDevice();
  Buffer chunk = (stays_on_device ? resources_.on_device : resources_.pinned)->Allocate(size);
  // The GPU may have to read what lies between stages, so that never goes to the heap.
  const bool cpu_only = writer == Device::kCpu && (kind_ == PipeKind::kSink || resources_.gpu == nullptr);
  return chunk.data == nullptr && cpu_only ? AllocateHeap(size) : chunk;
}

void Pipe::Push(Batch batch) {
  if (accepted_ != nullptr) accepted_->Add(batch.records());
  if (kind_ == PipeKind::kSink && batch.data.data.get() == reserve_) {
    // Whoever takes from a sink keeps the bytes for as long as it likes.
    batch.data = AllocateHeap(batch.data.size);
    memcpy(batch.data.data.get(), reserve_, batch.data.size);
    reserve_in_use_ = false;
  }
  if (kind_ != PipeKind::kInbox && !queue_.empty() && !queue_.back().ends_answer &&
      Follows(queue_.back().data, batch.data) && batch.data.data.get() != reserve_) {
    Batch& last = queue_.back();
    last.data.size += batch.data.size;
    last.count += batch.count;
    last.ends_answer = batch.ends_answer;
    return;
  }
  queue_.push_back(std::move(batch));
  ++batches_;
}

void Pipe::Admit(Batch batch) {
  Charge(ChargeOf(batch));
  Push(std::move(batch));
}

std::optional<Batch> Pipe::Take() {
  if (queue_.empty()) return std::nullopt;
  std::optional<Batch> batch = std::move(queue_.front());
  queue_.pop_front();
  return batch;
}

void Pipe::Release(const Batch& batch) {
  if (batch.data.data.get() == reserve_) reserve_in_use_ = false;
  --batches_;
  Charge(-ChargeOf(batch));
  if (used_bytes_ == 0) chunks_ = {};
}

void Pipe::Charge(ptrdiff_t bytes) {
  used_bytes_ += bytes;
  tallies_.used_bytes.Set(used_bytes_);
}

}  // namespace hashmesh::device
