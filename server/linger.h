// A batch is often back from the nodes sooner than a sleeping thread wakes, so the thread that read it stays
// a moment to write its answer. This says for how long, for one call. Its driver uses it.
#pragma once

#include <chrono>

#include "device/batch.h"
#include "device/stats.h"

namespace hashmesh::server {

class Linger {
 public:
  using Clock = std::chrono::steady_clock;

  Linger(device::Device device, bool unary) : device_(device), unary_(unary) {}

  void OnReadStarted() { read_started_at_ = Clock::now(); }
  // The last budget ran out before the answer came.
  void OnMiss() { batches_until_next_try_ = kBatchesBetweenMisses; }

  // For each batch that is accepted. It is `alone` if all the earlier ones are answered.
  std::chrono::nanoseconds BudgetFor(const device::Batch& batch, bool alone, Clock::time_point now) {
    if (batches_until_next_try_ != 0 && --batches_until_next_try_ != 0) return {};
    const size_t copied = batch.data.place == device::Place::kShared ? 0 : batch.data.size;
    // A client that had nothing ready to be read is waiting for this very answer. Small requests that are
    // queued up are better overlapped.
    const bool awaited = unary_ || now - read_started_at_ > kReadyRead;
    if (!alone || (!awaited && copied < kLargeBatchBytes)) return {};
    // On the CPU the spinning would take a core from the nodes.
    if (device_ != device::Device::kCuda && batch.data.size >= kLargeBatchBytes) return {};
    // A fixed time, and about as long again as it took to copy the payload.
    return kLeastBudget + std::chrono::nanoseconds(copied / kCopiedBytesPerNs);
  }

 private:
  static constexpr std::chrono::microseconds kLeastBudget{40};
  static constexpr std::chrono::microseconds kReadyRead{15};
  static constexpr size_t kCopiedBytesPerNs = 10;
  static constexpr size_t kLargeBatchBytes = size_t{256} << 10;
  static constexpr uint32_t kBatchesBetweenMisses = 4;

  const device::Device device_;
  const bool unary_;
  Clock::time_point read_started_at_;
  uint32_t batches_until_next_try_ = 0;
};

}  // namespace hashmesh::server
