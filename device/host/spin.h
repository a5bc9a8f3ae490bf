// A busy wait with a budget, for waits that are shorter than a sleep and a wake.
#pragma once

#include <chrono>

namespace hashmesh::device {

// Tries `done` at least once. Returns whether it came true.
template <class Done>
bool SpinUntil(std::chrono::nanoseconds budget, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + budget;
  while (!done()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

}  // namespace hashmesh::device
