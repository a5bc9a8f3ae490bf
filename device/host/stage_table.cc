#include "device/host/stage_table.h"

#include "device/host/hash_stage.h"

namespace hashmesh::device {
namespace {

static_assert(std::variant_size_v<StageSpec> == kStageKinds);

using Made = std::unique_ptr<Stage>;

Made Make(const Stage::Wiring& wiring, const HashSpec& spec) {
  return std::make_unique<HashStage>(wiring, spec);
}

template <class Spec>
Made Make(const Stage::Wiring&, const Spec&) { return nullptr; }

}  // namespace

std::unique_ptr<Stage> MakeStage(const Stage::Wiring& wiring, const StageSpec& spec) {
  return std::visit([&](const auto& alternative) { return Make(wiring, alternative); }, spec);
}

}  // namespace hashmesh::device
