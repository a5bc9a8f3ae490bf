// Runs the lane primitives on given inputs, as one warp, on either back end. lanes_test.cc judges the
// results.
#pragma once

#include <cstdint>

namespace hashmesh::test {

// A record as large as the mesh's own. It stands for the map x -> scale * x + shift[i], so combining is
// associative and does not commute.
struct Record {
  uint64_t scale;
  uint64_t shift[4];

  bool operator==(const Record&) const = default;
};

inline constexpr uint32_t kProbeGroups[] = {32, 8, 2};
inline constexpr uint32_t kProbeItems = 3;
inline constexpr uint32_t kQueueSteps = 3000;

struct GroupProbe {
  uint32_t valid_lanes;
  uint32_t valid_items;
  Record inclusive[32];
  Record exclusive[32];
  Record reduced[32];
  Record segmented[32];
  Record broadcast[32];
  Record batched[32];
  uint32_t sorted_keys[32 * kProbeItems];
  uint32_t paired_keys[32 * kProbeItems];
  Record paired_values[32 * kProbeItems];
};

enum class QueueStep : uint8_t { kInsert, kPop, kReplaceSmallest, kSaveAndRestore };

struct LanesProbe {
  Record records[32 * kProbeItems];
  uint32_t keys[32 * kProbeItems];  // Only the top four bits count, so there are many ties.
  uint32_t heads;
  GroupProbe groups[3];

  uint32_t capacity;
  QueueStep steps[kQueueSteps];
  uint64_t offered[kQueueSteps];
  uint64_t popped[kQueueSteps];
  uint64_t storage[1024];
  uint32_t node_sizes[32];
};

void ProbeOnCpu(LanesProbe& probe);
// Returns whether CUDA ran it.
bool ProbeOnGpu(LanesProbe& probe);

}  // namespace hashmesh::test
