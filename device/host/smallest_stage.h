// Keeps each group's k smallest records. Between rounds it holds only the open group's best so far,
// ascending.
//
// A wave cuts each group's candidates into selections and keeps k of each, until one selection is left. Once
// a group has k records, the last of them bounds every later selection, and almost no record reaches a queue.
// A group that fits one run is sorted instead.
#pragma once

#include "device/host/ranking_stage.h"

namespace hashmesh::device {

class SmallestStage : public RankingStage {
 public:
  SmallestStage(const Wiring& wiring, const SmallestSpec& spec)
      : RankingStage(wiring, StageKind::kSmallest, spec.k, spec.order) {}

 private:
  struct Candidates {
    std::vector<SortRun> runs;
    std::vector<Selection> groups;
    uint64_t kept = 0;
  };

  [[nodiscard]] Candidates ListCandidates(const Round& round, uint32_t best, Key* chosen) const;
  Script RunRound(const Round& round) override;
  Script Narrow(std::vector<Selection>& groups);
  Script RunSelections(const std::vector<Selection>& selections);
  Script KeepBest(const Key* keys, uint32_t count);
};

}  // namespace hashmesh::device
