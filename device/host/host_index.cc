#include "device/host/host_index.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "common/status.h"
#include "device/check.h"
#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

// Buckets that are yet to be split have up to twice this, so most chains are one slab and few are more than
// two.
constexpr uint64_t kKeysPerBucket = 20;

}  // namespace

HostIndex::HostIndex(std::shared_ptr<Arena> memory, std::shared_ptr<Journal> journal)
    : memory_(std::move(memory)), journal_(std::move(journal)) {
  Check(getentropy(view_.seeds, sizeof(view_.seeds)) == 0, "the kernel gives random bytes");
}

IndexStats HostIndex::ReadStats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void HostIndex::Close(absl::Status reason) {
  const std::scoped_lock lock(mutex_);
  closed_.Update(std::move(reason));
}

absl::Status HostIndex::closed() const {
  const std::scoped_lock lock(mutex_);
  return closed_;
}

absl::StatusOr<uint32_t> HostIndex::MakeRoom(uint64_t keys) {
  const uint64_t most_keys = view_.entries - view_.free_entries + keys;
  if (most_keys > kMaxIndexKeys) return Exhausted("an index holds at most ", kMaxIndexKeys, " keys");
  const auto buckets = std::max<uint64_t>({view_.buckets, kLeastBuckets, most_keys / kKeysPerBucket + 1});
  // At worst each key finds its chain full.
  const uint64_t new_slabs = std::min(keys, buckets + keys / kSlabSlots);
  if (!Grow(buckets_, buckets) || !Grow(overflow_, view_.overflow_slabs + new_slabs) ||
      !Grow(entries_, std::max<uint64_t>(view_.entries, most_keys))) {
    EndTurn({}, 0);
    return Annotate("the index cannot grow", memory_->Full());
  }
  return buckets;
}

// Growing leaves a part of the device's memory to the stages, so that an index that is full can still be
// used.
bool HostIndex::Grow(Pool& pool, uint64_t items) {
  const size_t count = DivideUp(items, pool.chunk_items);
  if (count * sizeof(void*) > pool.directory.size) {
    pool.next_directory = memory_->AllocateLasting(std::bit_ceil(count) * sizeof(void*));
    if (pool.next_directory.data == nullptr) return false;
  }
  while (pool.chunks.size() < count) {
    Buffer chunk = memory_->AllocateLasting(pool.chunk_bytes);
    if (chunk.data == nullptr) return false;
    pool.chunks.push_back(std::move(chunk));
  }
  return true;
}

void HostIndex::Trim(Pool& pool, uint64_t items) {
  pool.chunks.resize(DivideUp(items, pool.chunk_items));
  pool.uploaded = std::min(pool.uploaded, pool.chunks.size());
  pool.next_directory = {};
}

size_t HostIndex::MostChunks(uint64_t keys) const {
  size_t chunks = 0;
  for (const Pool* pool : {&buckets_, &overflow_, &entries_})
    chunks += pool->chunks.size() + keys / pool->chunk_items + 2;
  return chunks;
}

std::vector<HostIndex::Upload> HostIndex::TakeUploads() {
  std::vector<Upload> uploads;
  for (Pool* pool : {&buckets_, &overflow_, &entries_}) {
    if (pool->next_directory.data != nullptr) {
      pool->directory = std::exchange(pool->next_directory, {});
      pool->uploaded = 0;
    }
    if (pool->uploaded == pool->chunks.size()) continue;
    Upload& upload = uploads.emplace_back(Upload{pool->directory.As<void*>() + pool->uploaded});
    for (; pool->uploaded < pool->chunks.size(); ++pool->uploaded)
      upload.chunks.push_back(pool->chunks[pool->uploaded].data.get());
  }
  view_.bucket_chunks = buckets_.directory.As<Slab*>();
  view_.overflow_chunks = overflow_.directory.As<Slab*>();
  view_.entry_chunks = entries_.directory.As<EntryChunk*>();
  return uploads;
}

void HostIndex::EndTurn(const TurnCounts& taken, uint64_t removed) {
  const uint32_t reused = std::min(taken.entries, view_.free_entries);
  view_.entries += taken.entries - reused;
  view_.free_entries += removed - reused;
  view_.overflow_slabs += taken.slabs;
  Trim(buckets_, view_.buckets);
  Trim(overflow_, view_.overflow_slabs);
  Trim(entries_, view_.entries);
  const std::scoped_lock lock(mutex_);
  stats_.keys = view_.entries - view_.free_entries;
  stats_.memory_bytes = 0;
  for (const Pool* pool : {&buckets_, &overflow_, &entries_})
    stats_.memory_bytes += pool->chunks.size() * pool->chunk_bytes + pool->directory.size;
}

void HostIndex::CountLookups(uint64_t lookups, uint64_t hits) {
  const std::scoped_lock lock(mutex_);
  stats_.lookups += lookups;
  stats_.hits += hits;
}

}  // namespace hashmesh::device
