#include <algorithm>
#include <atomic>
#include <mutex>

#include "bench/baselines/groups.h"

namespace hashmesh::bench {

// Threads share the best so far. Almost every digest loses to its bound on the first word, and takes no lock.
Records Smallest(const CpuHasher& hasher, const Messages& messages, size_t k) {
  constexpr size_t kTileMessages = 1024;
  using Record = std::pair<Digest, uint64_t>;
  std::mutex mutex;
  std::vector<Record> best;  // A heap, the largest on top.
  std::atomic<uint64_t> bound = UINT64_MAX;
  const auto offer = [&](const Record& record) {
    const std::scoped_lock lock(mutex);
    best.push_back(record);
    std::ranges::push_heap(best);
    if (best.size() <= k) return;
    std::ranges::pop_heap(best);
    best.pop_back();
    bound.store(FirstWord(best.front().first), std::memory_order_relaxed);
  };

  ParallelFor(Cores(), messages.count(), [&](size_t begin, size_t end) {
    std::array<Digest, kTileMessages> tile;
    for (size_t first = begin; first < end; first += kTileMessages) {
      const size_t count = std::min(kTileMessages, end - first);
      hasher.hash(kSha256d, Messages::View(messages[first].data(), count, messages.one_size()), 0, count,
                  tile.data());
      for (size_t i = 0; i < count; ++i) {
        if (FirstWord(tile[i]) <= bound.load(std::memory_order_relaxed)) offer({tile[i], first + i});
      }
    }
  });

  std::ranges::sort_heap(best);
  Records records;
  for (const auto& [digest, position] : best) {
    records.digests.push_back(digest);
    records.positions.push_back(position);
  }
  return records;
}

}  // namespace hashmesh::bench
