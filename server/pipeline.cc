#include "server/pipeline.h"

#include <algorithm>

#include "server/choose.h"
#include "server/leases.h"
#include "server/limits.h"
#include "server/store/format.h"

namespace hashmesh::server {
namespace {

// Each table is in the order of its enum in the contract, after the unspecified value.
constexpr device::HashSpec kAlgorithms[] = {{device::Algorithm::kSha256, 1},
                                            {device::Algorithm::kSha256, 2},
                                            {device::Algorithm::kSha3, 1},
                                            {device::Algorithm::kKeccak, 1},
                                            {device::Algorithm::kBlake3, 1}};
constexpr device::ByteOrder kOrders[] = {device::ByteOrder::kBigEndian, device::ByteOrder::kLittleEndian};
constexpr device::MerkleScheme kSchemes[] = {device::MerkleScheme::kBitcoin, device::MerkleScheme::kRfc6962,
                                             device::MerkleScheme::kSsz, device::MerkleScheme::kOpenZeppelin};
constexpr bool kLeavesAreData[] = {true, false};
constexpr bool kModeAdds[] = {true, false};
static_assert(std::size(kAlgorithms) == v1::Algorithm_MAX && std::size(kOrders) == v1::ByteOrder_MAX &&
              std::size(kSchemes) == v1::MerkleStage::Scheme_MAX &&
              std::size(kLeavesAreData) == v1::MerkleStage::Leaves_MAX &&
              std::size(kModeAdds) == v1::DedupStage::Mode_MAX);

absl::StatusOr<device::StageSpec> ReadHash(const v1::HashStage& stage, bool first) {
  device::HashSpec spec;
  HASHMESH_TRY(Choose(".hash.algorithm", stage.algorithm(), kAlgorithms, spec));
  if (stage.iterations() > kMaxIterations) return Invalid(".hash.iterations: the limit is ", kMaxIterations);
  if (stage.emit() && !first) return Invalid(".hash.emit: only the first stage sees every message");
  if (stage.linked() && !first) return Invalid(".hash.linked: only the first stage sees the messages");
  spec.rounds *= std::max(1U, stage.iterations());
  spec.emit = stage.emit();
  spec.linked = stage.linked();
  return spec;
}

absl::StatusOr<device::StageSpec> ReadBelow(const v1::BelowStage& stage) {
  device::BelowSpec spec;
  if (stage.target().size() != spec.target.size()) {
    return Invalid(".below.target: it has ", stage.target().size(), " bytes, and needs ", spec.target.size());
  }
  std::ranges::copy(stage.target(), spec.target.begin());
  HASHMESH_TRY(Choose(".below.order", stage.order(), kOrders, spec.order));
  return spec;
}

absl::StatusOr<device::StageSpec> ReadDedup(const v1::DedupStage& stage, const device::Pipeline& before,
                                            Leases& leases) {
  device::DedupSpec spec;
  HASHMESH_TRY(Choose(".dedup.mode", stage.mode(), kModeAdds, spec.adds));
  HASHMESH_ASSIGN_OR_RETURN(const IndexHandle index, leases.Find(".dedup.index", stage.index()));
  spec.index = index.table;
  if (spec.adds) spec.replay = store::ReplayNumber(stage.replay_id());
  spec.first_position = stage.first_position();
  if (stage.has_first_position() && !spec.adds) return Invalid(".dedup.first_position: only MODE_ADD has it");
  // Stages run side by side, so what one saw of the other's keys would depend on timing.
  for (const device::StageSpec& earlier : before) {
    const auto* other = std::get_if<device::DedupSpec>(&earlier);
    if (other != nullptr && other->index == spec.index && (other->adds || spec.adds))
      return Invalid(".dedup.index: a stage that adds to an index must be the only one on it");
  }
  if (spec.replay != 0 && !leases.EnterReplay(spec, /*resumes=*/stage.has_first_position()))
    return absl::UnavailableError(".dedup.replay_id: an earlier call with it is still stopping; try again");
  return spec;
}

absl::StatusOr<device::StageSpec> ReadSmallest(const v1::SmallestStage& stage) {
  device::SmallestSpec spec{.k = stage.k()};
  if (spec.k == 0 || spec.k > device::kMaxSmallest) {
    return Invalid(".smallest.k: it must be from 1 to ", device::kMaxSmallest);
  }
  HASHMESH_TRY(Choose(".smallest.order", stage.order(), kOrders, spec.order));
  return spec;
}

absl::StatusOr<device::StageSpec> ReadMerkle(const v1::MerkleStage& stage, bool first) {
  device::MerkleSpec spec{.mix_in_length = stage.mix_in_length(), .prove_all = stage.prove_all()};
  HASHMESH_TRY(Choose(".merkle.scheme", stage.scheme(), kSchemes, spec.scheme));
  HASHMESH_TRY(Choose(".merkle.leaves", stage.leaves(), kLeavesAreData, spec.leaves_are_data));
  const bool ssz = spec.scheme == device::MerkleScheme::kSsz;
  if (spec.leaves_are_data && !first) {
    return Invalid(".merkle.leaves: only the first stage sees the messages; use LEAVES_HASHES");
  }
  if (spec.leaves_are_data && ssz) {
    return Invalid(".merkle.leaves: SSZ's leaves depend on a type; send its chunks as LEAVES_HASHES");
  }
  if (spec.mix_in_length && !ssz) return Invalid(".merkle.mix_in_length: only SSZ has it");
  if (stage.has_depth()) {
    if (!ssz) return Invalid(".merkle.depth: only SSZ has it");
    if (stage.depth() > device::kMaxSszDepth)
      return Invalid(".merkle.depth: the limit is ", device::kMaxSszDepth);
    spec.depth = stage.depth();
  }
  if (spec.prove_all && !stage.prove().empty())
    return Invalid(".merkle.prove: give it or prove_all, not both");
  spec.prove.assign(stage.prove().begin(), stage.prove().end());
  std::ranges::sort(spec.prove);
  spec.prove.erase(std::ranges::unique(spec.prove).begin(), spec.prove.end());
  return spec;
}

absl::StatusOr<device::StageSpec> ReadStage(const v1::Stage& stage, const device::Pipeline& before,
                                            Leases& leases) {
  if (!before.empty() && std::holds_alternative<device::MerkleSpec>(before.back())) {
    return Invalid(": nothing may follow merkle");
  }
  switch (stage.kind_case()) {
    case v1::Stage::kHash:
      return ReadHash(stage.hash(), before.empty());
    case v1::Stage::kBelow:
      return ReadBelow(stage.below());
    case v1::Stage::kDedup:
      return ReadDedup(stage.dedup(), before, leases);
    case v1::Stage::kSmallest:
      return ReadSmallest(stage.smallest());
    case v1::Stage::kSort:
      return device::SortSpec{};
    case v1::Stage::kMerkle:
      return ReadMerkle(stage.merkle(), before.empty());
    case v1::Stage::KIND_NOT_SET:
      break;
  }
  return Invalid(": the stage has no kind");
}

}  // namespace

absl::StatusOr<device::Pipeline> ReadPipeline(const v1::HashRequest& request, Leases& leases) {
  if (request.pipeline().empty()) return Invalid("pipeline: a call's first request needs one");
  device::Pipeline pipeline;
  for (const v1::Stage& stage : request.pipeline()) {
    absl::StatusOr<device::StageSpec> spec = ReadStage(stage, pipeline, leases);
    if (!spec.ok()) {
      return absl::Status(spec.status().code(),
                          absl::StrCat("pipeline[", pipeline.size(), "]", spec.status().message()));
    }
    pipeline.push_back(*std::move(spec));
  }
  return pipeline;
}

}  // namespace hashmesh::server
