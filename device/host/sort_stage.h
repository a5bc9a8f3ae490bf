// Holds each group until it closes, sorts its keys, and passes its records on in that order.
//
// Groups of at most a run share runs, and are done in the first wave. Larger ones then take a wave of merges
// for each doubling, back and forth between two arrays, and start in whichever makes them end in the first.
#pragma once

#include "device/host/ranking_stage.h"

namespace hashmesh::device {

class SortStage : public RankingStage {
 public:
  SortStage(const Wiring& wiring, const SortSpec& /*spec*/)
      : RankingStage(wiring, StageKind::kSort, kMaxHeldRecords, ByteOrder::kBigEndian) {}

 private:
  struct LargeGroup {
    uint32_t first;
    uint32_t size;
  };

  absl::Status CheckGroup(uint64_t size, bool closed) override;
  Script RunRound(const Round& round) override;
  static std::vector<SortRun> ListRuns(const Round& round, std::array<Key*, 2> keys,
                                       std::vector<LargeGroup>& large);
  Script MergeRuns(std::array<Key*, 2> keys, std::vector<LargeGroup>& large);
};

}  // namespace hashmesh::device
