// Spreads a loop over threads that live for one call.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

namespace hashmesh::bench {

// How many cores this process may use.
size_t Cores();

// Calls `body(begin, end)` on ranges that cover [0, count). Threads take ranges as they finish them, so that
// one slow core does not hold up the rest. All but the last range are multiples of 32 long, which fills SIMD
// lanes.
void ParallelFor(size_t threads, size_t count, absl::FunctionRef<void(size_t, size_t)> body);

}  // namespace hashmesh::bench
