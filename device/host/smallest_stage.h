// Keeps each group's k smallest records. Between rounds it holds only the open group's best so far.
//
// A wave cuts each group's candidates into selections and keeps k of each, until one selection is left. Once
// a group has k records, the last of them bounds every later selection, and almost no record reaches a queue.
#pragma once

#include "device/host/round_stage.h"

namespace hashmesh::device {

class SmallestStage : public RoundStage {
 public:
  SmallestStage(const Wiring& wiring, const SmallestSpec& spec)
      : RoundStage(wiring, StageKind::kSmallest), spec_(spec) {}

 private:
  Script RunRound(const Round& round) override;
  Script Narrow(std::vector<Selection>& groups);
  Script RunSelections(const std::vector<Selection>& selections);
  Script KeepBest(const Key* keys, uint32_t count);

  const SmallestSpec spec_;
  Stash stash_;  // The open group's best, ascending, and during a round the new records behind them.
};

}  // namespace hashmesh::device
