#include "device/host/pipe.h"

#include <cstring>

namespace hashmesh::device {
namespace {

constexpr size_t kReserveBytes = size_t{kReserveResults} * kDigestBytes;

ptrdiff_t ChargeOf(const Buffer& buffer) {
  return buffer.place == Place::kShared ? 0 : static_cast<ptrdiff_t>(buffer.size);
}

// What a batch holds besides its messages or cells.
ptrdiff_t ExtraChargeOf(const Batch& batch) {
  size_t bytes = 0;
  if (batch.marks != nullptr) {
    bytes = (batch.marks->group_ends.size() + batch.marks->mutated_groups.size()) * sizeof(uint64_t);
    for (const Proof& proof : batch.marks->proofs) bytes += sizeof(proof) + proof.siblings.size();
    if (const auto& request = batch.marks->index_request)
      bytes += ChargeOf(request->values) + ChargeOf(request->tags);
    if (const auto& results = batch.marks->index_results) {
      bytes += ChargeOf(results->found) + ChargeOf(results->values) + ChargeOf(results->entries);
    }
  }
  return static_cast<ptrdiff_t>(bytes) + ChargeOf(batch.sizes) + ChargeOf(batch.positions) +
         ChargeOf(batch.emitted);
}

Buffer HeapCopy(const Buffer& buffer) {
  Buffer copy = AllocateHeap(buffer.size);
  memcpy(copy.data.get(), buffer.data.get(), buffer.size);
  return copy;
}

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

Arena& Pipe::ArenaFor(Device writer) const {
  const bool stays_on_device =
      kind_ == PipeKind::kInner && !limits_.emits && writer == resources_.MainDevice();
  return stays_on_device ? *resources_.on_device : *resources_.pinned;
}

Buffer Pipe::AllocateChunk(size_t size, Device writer) {
  Buffer chunk = ArenaFor(writer).AllocateIfAmple(size);
  // The GPU may have to read what lies between stages, so that never goes to the heap.
  const bool cpu_only = writer == Device::kCpu && (kind_ == PipeKind::kSink || resources_.gpu == nullptr);
  return chunk.data == nullptr && cpu_only ? AllocateHeap(size) : chunk;
}

void Pipe::Push(Batch batch) {
  if (accepted_ != nullptr) accepted_->Add(batch.records());
  // Whoever takes from a sink keeps the bytes for as long as it likes.
  if (batch.emitted.data.get() == reserve_) batch.emitted = HeapCopy(batch.emitted);
  if (kind_ == PipeKind::kSink && batch.data.data.get() == reserve_) {
    batch.data = HeapCopy(batch.data);
    reserve_in_use_ = false;
  }
  Charge(ExtraChargeOf(batch));
  if (kind_ != PipeKind::kInbox && MergeIntoLast(batch)) return;
  queue_.push_back(std::move(batch));
  ++batches_;
}

// A batch is released whole, so it is kept to a fraction of the pipe.
bool Pipe::MergeIntoLast(const Batch& batch) {
  if (queue_.empty() || batch.marks != nullptr || batch.data.data.get() == reserve_) return false;
  Batch& last = queue_.back();
  const bool small = kind_ == PipeKind::kSink || last.data.size < limits_.bytes / 8;
  if (!small || last.ends_answer || !Follows(last.data, batch.data) ||
      !Follows(last.positions, batch.positions) || !Follows(last.emitted, batch.emitted)) {
    return false;
  }
  last.data.size += batch.data.size;
  last.positions.size += batch.positions.size;
  last.emitted.size += batch.emitted.size;
  last.count += batch.count;
  last.ends_answer = batch.ends_answer;
  return true;
}

void Pipe::Admit(Batch batch) {
  Charge(ChargeOf(batch.data));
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
  Charge(-ChargeOf(batch.data) - ExtraChargeOf(batch));
  if (used_bytes_ == 0) chunks_ = {};
}

void Pipe::Charge(ptrdiff_t bytes) {
  used_bytes_ += bytes;
  tallies_.used_bytes.Set(used_bytes_);
}

}  // namespace hashmesh::device
