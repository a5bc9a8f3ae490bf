// Runs a suite once for each back end.
#pragma once

#include <absl/status/statusor.h>
#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "device/backend.h"
#include "device/stats.h"

#define HASHMESH_TEST_BACK_ENDS(Suite)                                                                   \
  INSTANTIATE_TEST_SUITE_P(                                                                              \
      On, Suite, ::testing::Values(::hashmesh::device::Device::kCpu, ::hashmesh::device::Device::kCuda), \
      [](const auto& back_end) { return std::string(NameOf(back_end.param)); })

#define ASSERT_OK(status) ASSERT_EQ(::hashmesh::test::StatusOf(status), absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(::hashmesh::test::StatusOf(status), absl::OkStatus())

namespace hashmesh::test {

// Under a sanitizer, hashing is slow and memory use says little.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline absl::Status StatusOf(absl::Status status) { return status; }

template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

class BackEndTest : public ::testing::TestWithParam<device::Device> {
 protected:
  void SetUp() override {
    if (GetParam() == device::Device::kCpu) return;
    static const absl::Status gpu = device::MakeCudaBackend().status();
    if (!gpu.ok()) GTEST_SKIP() << gpu.message();
  }
};

// Returns whether `condition` came true within a minute.
template <class Condition>
[[nodiscard]] bool Eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (int tries = 0; !condition(); ++tries) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    if (tries > 100) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

// One kind of stage's counters, summed over the devices.
inline device::NodeStats NodeTotals(const device::Stats& stats,
                                    device::StageKind kind = device::StageKind::kHash) {
  device::NodeStats sum;
  for (const device::DeviceStats& device : stats.devices) {
    const device::NodeStats& stage = device.stages[static_cast<int>(kind)];
    sum = {sum.hashed + stage.hashed, sum.carried + stage.carried, sum.in_carry + stage.in_carry,
           sum.stalls + stage.stalls, sum.busy_ns + stage.busy_ns};
  }
  return sum;
}

// Whether every record that was accepted is accounted for, as it must be at rest.
inline bool Balances(const device::Stats& stats) {
  for (size_t kind = 0; kind < device::kStageKinds; ++kind) {
    const device::StageStats& stage = stats.stages[kind];
    const device::NodeStats nodes = NodeTotals(stats, static_cast<device::StageKind>(kind));
    if (stage.accepted + stage.made !=
        nodes.hashed + nodes.in_carry + stage.waiting + stage.cancelled + stage.consumed) {
      return false;
    }
  }
  return true;
}

// Whether no stream is open, and nothing is left of those that were.
inline bool HoldsNothing(const device::Stats& stats) {
  for (size_t kind = 0; kind < device::kStageKinds; ++kind) {
    if (stats.stages[kind].waiting + NodeTotals(stats, static_cast<device::StageKind>(kind)).in_carry != 0)
      return false;
  }
  return stats.streams == 0 && stats.arena.used_bytes == 0 && Balances(stats);
}

}  // namespace hashmesh::test
