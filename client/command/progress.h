// A progress bar on standard error, for one thread. It is erased when it is destroyed.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace hashmesh::command {

class ProgressBar {
 public:
  // Whether standard error is a terminal that standard output does not write to as well.
  static bool Wanted();

  // With no total there is no bar, only the amount and the rate.
  explicit ProgressBar(std::optional<uint64_t> total_bytes) : total_bytes_(total_bytes.value_or(0)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Advance(uint64_t size_bytes);

 private:
  using Clock = std::chrono::steady_clock;

  const uint64_t total_bytes_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
  uint64_t done_bytes_ = 0;
};

}  // namespace hashmesh::command
