// What `sort` and `smallest` share: sorting runs of records, one warp to a run, and passing ranked groups on.
#pragma once

#include "device/host/round_stage.h"

namespace hashmesh::device {

class RankingStage : public RoundStage {
 protected:
  // It ranks records by `order`, and keeps the first `k` of each group.
  RankingStage(const Wiring& wiring, StageKind kind, uint32_t k, ByteOrder order)
      : RoundStage(wiring, kind), k_(k), order_(order) {}

  // Adds a whole group of 1 to kRunRecords records of the stash, whose keys go to `ranked`. Neighbours share
  // a run.
  static void AddGroup(std::vector<SortRun>& runs, Key* ranked, uint32_t first, uint32_t count) {
    if (runs.empty() || runs.back().heads[0] == 0 || runs.back().first + runs.back().count != first ||
        runs.back().count + count > kRunRecords)
      runs.push_back({ranked, first});
    SortRun& run = runs.back();
    run.heads[run.count / 32] |= 1U << (run.count % 32);
    run.count += count;
  }

  // Starts tiles, and needs a barrier before the keys are used.
  Script SortRuns(const std::vector<SortRun>& runs);
  // Answers each of the round's inputs, given the kept keys of its groups end to end.
  Script PassRanked(const Round& round, const Key* ranked);

  const uint32_t k_;
  const ByteOrder order_;
  Stash stash_;
};

}  // namespace hashmesh::device
