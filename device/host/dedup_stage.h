// Keeps the records that are not in an index. A round is one turn at it.
#pragma once

#include "device/host/table_stage.h"

namespace hashmesh::device {

class DedupStage : public TableStage {
 public:
  DedupStage(const Wiring& wiring, const DedupSpec& spec)
      : TableStage(wiring, StageKind::kDedup, spec.index),
        op_(spec.adds ? IndexOp::kDedupAdd : IndexOp::kDedupCheck),
        replay_(spec.replay),
        first_position_(spec.first_position) {}

 private:
  Script RunRound(const Round& round) override;

  const IndexOp op_;
  const uint64_t replay_;
  const uint64_t first_position_;
};

}  // namespace hashmesh::device
