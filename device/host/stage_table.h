// From a stage's description to its host half.
#pragma once

#include "device/host/stage.h"

namespace hashmesh::device {

// StageSpec's alternatives are in the order of StageKind.
inline StageKind KindOf(const StageSpec& spec) { return static_cast<StageKind>(spec.index()); }

// Puts in front the stage that turns messages into records, if the first does not.
Pipeline WithImpliedStages(const Pipeline& pipeline);

std::unique_ptr<Stage> MakeStage(const Stage::Wiring& wiring, const StageSpec& spec);

}  // namespace hashmesh::device
