// The node code of lanes_probe.h.
#pragma once

#include "device/lanes/merge_sort.h"
#include "device/lanes/priority_queue.h"
#include "tests/device/lanes_probe.h"

namespace hashmesh::test {

struct Compose {
  HASHMESH_NODE Record operator()(const Record& first, const Record& then) const {
    Record both{first.scale * then.scale, {}};
    for (int i = 0; i < 4; ++i) both.shift[i] = first.shift[i] * then.scale + then.shift[i];
    return both;
  }
};

struct Ascending {
  HASHMESH_NODE bool operator()(uint64_t a, uint64_t b) const { return a < b; }
};

using ProbeScratch = uint32_t[1536];

template <uint32_t kGroup>
HASHMESH_NODE void ProbeGroup(const LanesProbe& in, GroupProbe& out, ProbeScratch& scratch) {
  using namespace device;
  const auto store = [](const Lanes<Record>& values, Record* to) {
    Each([&](uint32_t lane) { to[lane] = values[lane]; });
  };
  const Lanes<Record> batches[] = {Map([&](uint32_t lane) { return in.records[lane]; }),
                                   Map([&](uint32_t lane) { return in.records[32 + lane]; })};
  store(InclusiveScan<kGroup>(batches[0], Compose{}), out.inclusive);
  store(ExclusiveScan<kGroup>(batches[0], in.records[64], Compose{}), out.exclusive);
  store(GroupReduce<kGroup>(batches[0], Compose{}, out.valid_lanes), out.reduced);
  store(SegmentedReduce<kGroup>(batches[0], in.heads, Compose{}), out.segmented);
  store(GroupBroadcast<kGroup>(batches[0], out.valid_lanes - 1), out.broadcast);
  store(BatchedReduce<kGroup>(batches, Compose{}, out.valid_lanes), out.batched);

  Lanes<Items<uint32_t, kProbeItems>> keys;
  Lanes<Items<Record, kProbeItems>> values;
  Each([&](uint32_t lane) {
    memcpy(&keys[lane], &in.keys[lane * kProbeItems], sizeof(keys[lane]));
    memcpy(&values[lane], &in.records[lane * kProbeItems], sizeof(values[lane]));
  });
  auto paired = keys;
  const auto less = [](uint32_t a, uint32_t b) { return a >> 28 < b >> 28; };
  StableSort<kGroup>(keys, out.valid_items, ~0U, less, scratch);
  StableSort<kGroup>(paired, values, out.valid_items, ~0U, less, scratch);
  Each([&](uint32_t lane) {
    memcpy(&out.sorted_keys[lane * kProbeItems], &keys[lane], sizeof(keys[lane]));
    memcpy(&out.paired_keys[lane * kProbeItems], &paired[lane], sizeof(paired[lane]));
    memcpy(&out.paired_values[lane * kProbeItems], &values[lane], sizeof(values[lane]));
  });
}

HASHMESH_NODE void ProbeQueue(LanesProbe& probe) {
  using Queue = device::PriorityQueue<uint64_t, Ascending>;
  Queue queue(probe.storage, probe.capacity, {});
  for (uint32_t i = 0; i < kQueueSteps; ++i) {
    uint64_t popped = 0;
    if (probe.steps[i] == QueueStep::kInsert) queue.Insert(probe.offered[i]);
    if (probe.steps[i] == QueueStep::kPop && queue.size() != 0) popped = queue.Pop();
    if (probe.steps[i] == QueueStep::kReplaceSmallest && queue.size() != 0)
      popped = queue.ReplaceSmallest(probe.offered[i]);
    if (probe.steps[i] == QueueStep::kSaveAndRestore) {
      queue.Save(probe.node_sizes);
      device::SyncLanes();
      queue = Queue(probe.storage, probe.capacity, {});
      queue.Restore(probe.node_sizes);
    }
    device::Once([&] { probe.popped[i] = popped; });
  }
}

HASHMESH_NODE void RunProbe(LanesProbe& probe, ProbeScratch& scratch) {
  ProbeGroup<32>(probe, probe.groups[0], scratch);
  ProbeGroup<8>(probe, probe.groups[1], scratch);
  ProbeGroup<2>(probe, probe.groups[2], scratch);
  ProbeQueue(probe);
}

}  // namespace hashmesh::test
