// A set of digests on the CPU, as fast as it is known to go: Abseil's sets in many shards, each with its
// lock, in huge pages that are touched beforehand. Batches are sorted by shard and prefetched. Any thread may
// call it, but not to count while another inserts. Failure ends the job.
#pragma once

#include <memory>
#include <span>

#include "bench/harness/digests.h"

namespace hashmesh::bench {

class ShardedSets {
 public:
  // A batch of this many fits a core's cache, and takes each lock for some dozens of keys.
  static constexpr size_t kBatchKeys = 16384;

  // With room for that many, so that no shard grows.
  explicit ShardedSets(size_t keys);
  ~ShardedSets();

  // Returns how many were new.
  size_t Insert(std::span<const Digest> keys);
  // Returns how many are there.
  size_t Count(std::span<const Digest> keys) const;

  // Empties it, and keeps its room.
  void Clear();

 private:
  struct Shard;

  size_t shard_keys_;
  std::unique_ptr<Shard[]> shards_;
};

}  // namespace hashmesh::bench
