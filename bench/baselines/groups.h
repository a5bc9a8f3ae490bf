// The pipelines that have groups, on all cores with no mesh. Each hashes with `hasher`, in pieces that stay
// in a core's cache. Failure ends the job.
#pragma once

#include "bench/baselines/cpu.h"
#include "bench/harness/group_workload.h"

namespace hashmesh::bench {

// The number of leaves is a power of two.
Records SszRoot(const CpuHasher& hasher, const Messages& leaves);

// It does not look for mutated trees, which the daemon does.
Records BitcoinRoots(const CpuHasher& hasher, const Messages& leaves, size_t tree_leaves);

// The `k` smallest sha256d digests, read big-endian.
Records Smallest(const CpuHasher& hasher, const Messages& messages, size_t k);

// The root of an OpenZeppelin StandardMerkleTree. The number of rows is a power of two. It keeps its memory
// from call to call, so one thread at a time may call it.
class Airdrop {
 public:
  explicit Airdrop(const Messages& rows) : rows_(rows), hashed_(rows.count()), bucketed_(rows.count()) {}

  Records Root(const CpuHasher& hasher) const;

 private:
  const Messages& rows_;
  Digests hashed_;
  Digests bucketed_;
};

}  // namespace hashmesh::bench
