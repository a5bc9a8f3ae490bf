#include "bench/harness/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "bench/harness/isolation.h"

namespace hashmesh::bench {

size_t Cores() {
  cpu_set_t cores;
  MustCall(sched_getaffinity(0, sizeof(cores), &cores), "sched_getaffinity");
  return CPU_COUNT(&cores);
}

void ParallelFor(size_t threads, size_t count, absl::FunctionRef<void(size_t, size_t)> body) {
  constexpr size_t kRangesForEachThread = 64;
  const size_t step = (count / (threads * kRangesForEachThread * 32) + 1) * 32;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t begin = 0; (begin = next.fetch_add(step)) < count;)
      body(begin, std::min(begin + step, count));
  };
  std::vector<std::jthread> helpers(threads - 1);
  for (std::jthread& helper : helpers) helper = std::jthread(work);
  work();
}

}  // namespace hashmesh::bench
