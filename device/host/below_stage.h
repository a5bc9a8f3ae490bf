// Keeps the records at or under a target. One wave marks them, and the next packs them into the pipe.
#pragma once

#include "device/host/round_stage.h"

namespace hashmesh::device {

class BelowStage : public RoundStage {
 public:
  BelowStage(const Wiring& wiring, const BelowSpec& spec)
      : RoundStage(wiring, StageKind::kBelow), spec_(spec) {}

 private:
  Script RunRound(const Round& round) override;

  const BelowSpec spec_;
  Buffer target_;  // On the device.
};

}  // namespace hashmesh::device
