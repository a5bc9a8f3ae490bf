#include "device/host/pipe.h"

#include <cstring>

namespace hashmesh::device {
namespace {

constexpr size_t kReserveBytes = size_t{kReserveResults} * kDigestBytes;

ptrdiff_t ChargeOf(const Buffer& buffer) {
  return buffer.place == Place::kShared ? 0 : static_cast<ptrdiff_t>(buffer.size);
}

ptrdiff_t ChargeOf(const Marks* marks) {
  if (marks == nullptr) return 0;
  size_t bytes = (marks->group_ends.size() + marks->mutated_groups.size()) * sizeof(uint64_t);
  for (const Proof& proof : marks->proofs) bytes += sizeof(proof) + proof.siblings.size();
  if (const auto& request = marks->index_request)
    bytes += ChargeOf(request->values) + ChargeOf(request->tags);
  if (const auto& results = marks->index_results) {
    bytes += ChargeOf(results->found) + ChargeOf(results->values) + ChargeOf(results->entries);
  }
  return static_cast<ptrdiff_t>(bytes);
}

ptrdiff_t ChargeOf(const Links* links) {
  return links == nullptr ? 0
                          : ChargeOf(links->counts) + ChargeOf(links->children) + ChargeOf(links->offsets);
}

ptrdiff_t ChargeOf(const Batch& batch) {
  return ChargeOf(batch.data) + ChargeOf(batch.sizes) + ChargeOf(batch.positions) + ChargeOf(batch.emitted) +
         ChargeOf(batch.marks.get()) + ChargeOf(batch.links.get());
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

// A small arena is not left to a few streams.
size_t PinnedPipeBytes(const Resources& resources, PipeKind kind) {
  const size_t most_kib = kind == PipeKind::kInbox ? 1280 : kind == PipeKind::kSink ? 1250 : 5000;
  return std::clamp<size_t>(resources.pinned->capacity_bytes() / 32, Arena::kAlignment, most_kib * 1024);
}

// On a GPU a round must be long enough to hide its barriers, so this is a share of the memory that is free,
// and follows that as it changes: stalled streams take less and less of what is left.
size_t DevicePipeBytes(const Resources& resources) {
  constexpr size_t kLeastBytes = size_t{1} << 20;
  const PipeStats memory = resources.on_device->Fill();
  const size_t share = std::max(kLeastBytes, (memory.capacity_bytes - memory.used_bytes) / 64);
  if (resources.gpu != nullptr) return share;
  // Each of the CPU's nodes should have more of a round to do than it takes to wake.
  return std::min(share, 2 * kLeastBytes * std::max(2U, resources.cpu->backend().info().nodes));
}

}  // namespace

Pipe::Pipe(Resources& resources, PipeKind kind, uint16_t port, bool emits, Tally* accepted)
    : resources_(resources),
      kind_(kind),
      on_device_(kind == PipeKind::kInner && !emits),
      tallies_(resources.ports[port].pipes[static_cast<int>(kind)]),
      accepted_(accepted),
      reserve_(resources.reserves.data.get() + port * kReserveBytes) {
  SetCapacity();
}

Pipe::~Pipe() {
  tallies_.used_bytes.Set(0);
  tallies_.capacity_bytes.Set(0);
}

void Pipe::SetCapacity() {
  capacity_bytes_ = on_device_ ? DevicePipeBytes(resources_) : PinnedPipeBytes(resources_, kind_);
  tallies_.capacity_bytes.Set(capacity_bytes_);
}

Buffer Pipe::Reserve(size_t size, size_t expected, Device writer) {
  if (!HasRoom()) return {};
  Buffer& chunk = chunks_[static_cast<int>(writer)];
  if (chunk.size < size) {
    if (on_device_) SetCapacity();
    if (!HasRoom()) return {};
    // A busy pipe takes as much again as it holds, so that small batches seldom meet at the arena's lock.
    const size_t wanted = std::min(std::max(expected, used_bytes_), capacity_bytes_ - used_bytes_);
    chunk = AllocateChunk(std::max(size, wanted), writer);
  }
  Buffer cells;
  if (chunk.data != nullptr) {
    cells = chunk.TakeFront(size);
    if (chunk.size == 0) chunk = {};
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
  return on_device_ && writer == resources_.MainDevice() ? *resources_.on_device : *resources_.pinned;
}

Buffer Pipe::AllocateChunk(size_t size, Device writer) {
  Buffer chunk = ArenaFor(writer).AllocateIfAmple(size);
  // The GPU may have to read what lies between stages, so that never goes to the heap.
  const bool cpu_only = writer == Device::kCpu && (kind_ == PipeKind::kSink || resources_.gpu == nullptr);
  return chunk.data == nullptr && cpu_only ? AllocateHeap(size) : chunk;
}

Batch* Pipe::Push(Results& results) {
  const uint64_t count = results.cell.size / kDigestBytes;
  if (accepted_ != nullptr) accepted_->Add(count);
  // Whoever takes from a sink keeps the bytes for as long as it likes.
  if (results.emitted.data.get() == reserve_) results.emitted = HeapCopy(results.emitted);
  if (kind_ == PipeKind::kSink && results.cell.data.get() == reserve_) {
    results.cell = HeapCopy(results.cell);
    reserve_in_use_ = false;
  }
  const ptrdiff_t mark_bytes = ChargeOf(results.marks.get());
  mark_bytes_ += mark_bytes;
  Charge(mark_bytes + ChargeOf(results.positions) + ChargeOf(results.emitted));
  if (MergeIntoLast(results)) return nullptr;
  Batch& batch = queue_.emplace_back();
  batch.data = std::move(results.cell);
  batch.count = count;
  if (results.positions.data != nullptr) batch.positions = std::move(results.positions);
  if (results.emitted.data != nullptr) batch.emitted = std::move(results.emitted);
  batch.marks = std::move(results.marks);
  batch.ends_answer = results.ends_answer;
  return &batch;
}

// A batch is released whole, so it is kept to a fraction of the pipe.
bool Pipe::MergeIntoLast(const Results& results) {
  if (taken_ == queue_.size() || results.marks != nullptr || results.cell.data.get() == reserve_)
    return false;
  Batch& last = queue_.back();
  const bool small = kind_ == PipeKind::kSink || last.data.size < capacity_bytes_ / 8;
  if (!small || last.ends_answer || !Follows(last.data, results.cell) ||
      !Follows(last.positions, results.positions) || !Follows(last.emitted, results.emitted)) {
    return false;
  }
  last.data.size += results.cell.size;
  last.positions.size += results.positions.size;
  last.emitted.size += results.emitted.size;
  last.count += results.cell.size / kDigestBytes;
  last.ends_answer = results.ends_answer;
  return true;
}

void Pipe::Admit(Batch&& batch) {
  accepted_->Add(batch.records());
  Charge(ChargeOf(batch));
  mark_bytes_ += ChargeOf(batch.marks.get());
  queue_.emplace_back(std::move(batch));
}

void Pipe::Release(std::optional<Batch>* to) {
  Batch& batch = queue_.front();
  if (batch.data.data.get() == reserve_) reserve_in_use_ = false;
  Charge(-ChargeOf(batch));
  mark_bytes_ -= ChargeOf(batch.marks.get());
  if (used_bytes_ == 0) chunks_ = {};
  if (to != nullptr) to->emplace(std::move(batch));
  queue_.pop_front();
  --taken_;
}

void Pipe::Charge(ptrdiff_t bytes) {
  used_bytes_ += bytes;
  tallies_.used_bytes.Set(used_bytes_);
}

}  // namespace hashmesh::device
