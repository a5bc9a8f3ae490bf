#include "bench/baselines/sharded_sets.h"

#include <absl/container/flat_hash_set.h>

#include <bit>
#include <memory_resource>
#include <mutex>
#include <numeric>
#include <optional>

#include "bench/harness/parallel.h"

namespace hashmesh::bench {
namespace {

constexpr size_t kShards = 256;
constexpr size_t kPrefetchDistance = 12;

// Digests need no more mixing.
struct FirstWordHash {
  size_t operator()(const Digest& digest) const { return FirstWord(digest); }
};
using Set =
    absl::flat_hash_set<Digest, FirstWordHash, std::equal_to<>, std::pmr::polymorphic_allocator<Digest>>;

size_t ShardOf(const Digest& key) { return key.back(); }

}  // namespace

struct alignas(128) ShardedSets::Shard {
  std::mutex mutex;
  std::shared_ptr<char> pages;
  std::optional<std::pmr::monotonic_buffer_resource> memory;
  std::optional<Set> set;
};

ShardedSets::ShardedSets(size_t keys)
    : shard_keys_(keys / kShards * 51 / 50 + 64), shards_(std::make_unique<Shard[]>(kShards)) {
  Clear();
}

ShardedSets::~ShardedSets() = default;

void ShardedSets::Clear() {
  // A table is at most seven eighths full, and has a control byte for each slot.
  const size_t size_bytes = std::bit_ceil(shard_keys_ * 8 / 7 + 2) * (sizeof(Digest) + 1) + 4096;
  const auto clear = [&](size_t index) {
    Shard& shard = shards_[index];
    shard.set.reset();
    if (shard.pages == nullptr) {
      shard.pages = AllocatePages(size_bytes);
      std::memset(shard.pages.get(), 0, size_bytes);
    }
    shard.set.emplace(Set::allocator_type(&shard.memory.emplace(shard.pages.get(), size_bytes)));
    shard.set->reserve(shard_keys_);
  };
  RunPhases(Cores(), {{kShards, clear}});
}

size_t ShardedSets::Insert(std::span<const Digest> keys) {
  std::array<uint32_t, kShards + 1> begins{};
  for (const Digest& key : keys) ++begins[ShardOf(key)];
  std::inclusive_scan(begins.begin(), begins.end(), begins.begin());
  std::vector<uint32_t> order(keys.size());
  for (size_t i = keys.size(); i-- > 0;) order[--begins[ShardOf(keys[i])]] = i;

  size_t added = 0;
  // Threads start at different shards, so they seldom meet.
  const size_t first_shard = keys.empty() ? 0 : ShardOf(keys.front());
  for (size_t turn = 0; turn < kShards; ++turn) {
    const size_t index = (first_shard + turn) % kShards;
    const std::span mine = std::span(order).subspan(begins[index], begins[index + 1] - begins[index]);
    const std::scoped_lock lock(shards_[index].mutex);
    Set& set = *shards_[index].set;
    for (size_t i = 0; i < mine.size() + kPrefetchDistance; ++i) {
      if (i < mine.size()) set.prefetch(keys[mine[i]]);
      if (i >= kPrefetchDistance) added += set.insert(keys[mine[i - kPrefetchDistance]]).second;
    }
  }
  return added;
}

size_t ShardedSets::Count(std::span<const Digest> keys) const {
  const auto set_of = [&](size_t i) -> const Set& { return *shards_[ShardOf(keys[i])].set; };
  size_t found = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const size_t ahead = i + kPrefetchDistance; ahead < keys.size()) set_of(ahead).prefetch(keys[ahead]);
    found += set_of(i).contains(keys[i]);
  }
  return found;
}

}  // namespace hashmesh::bench
