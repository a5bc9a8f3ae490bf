// Spreads a loop over threads that live for one call.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <functional>
#include <vector>

namespace hashmesh::bench {

// How many cores this process may use.
size_t Cores();

// Calls `body(begin, end)` on ranges that cover [0, count). Threads take ranges as they finish them, so that
// one slow core does not hold up the rest. All but the last range are multiples of 32 long, which fills SIMD
// lanes.
void ParallelFor(size_t threads, size_t count, absl::FunctionRef<void(size_t, size_t)> body);

struct Phase {
  size_t tasks;
  std::function<void(size_t task)> run;
};

// Runs each phase's tasks after all those of the phase before. The threads start once and spin between
// phases, since starting or waking them would be much of a job that takes milliseconds.
void RunPhases(size_t threads, const std::vector<Phase>& phases);

}  // namespace hashmesh::bench
