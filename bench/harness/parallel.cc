#include "bench/harness/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "bench/harness/isolation.h"

namespace hashmesh::bench {
namespace {

void OnThreads(size_t threads, absl::FunctionRef<void()> work) {
  std::vector<std::jthread> helpers(threads - 1);
  for (std::jthread& helper : helpers) helper = std::jthread(work);
  work();
}

}  // namespace

size_t Cores() {
  cpu_set_t cores;
  MustCall(sched_getaffinity(0, sizeof(cores), &cores), "sched_getaffinity");
  return CPU_COUNT(&cores);
}

void ParallelFor(size_t threads, size_t count, absl::FunctionRef<void(size_t, size_t)> body) {
  constexpr size_t kRangesForEachThread = 64;
  const size_t step = (count / (threads * kRangesForEachThread * 32) + 1) * 32;
  std::atomic<size_t> next = 0;
  OnThreads(threads, [&] {
    for (size_t begin = 0; (begin = next.fetch_add(step)) < count;)
      body(begin, std::min(begin + step, count));
  });
}

void RunPhases(size_t threads, const std::vector<Phase>& phases) {
  struct Progress {
    std::atomic<size_t> taken = 0;
    std::atomic<size_t> done = 0;
  };
  std::vector<Progress> progress(phases.size());
  OnThreads(threads, [&] {
    for (size_t i = 0; i < phases.size(); ++i) {
      for (size_t task = 0; (task = progress[i].taken++) < phases[i].tasks; ++progress[i].done)
        phases[i].run(task);
      while (progress[i].done < phases[i].tasks) std::this_thread::yield();
    }
  });
}

}  // namespace hashmesh::bench
