#include "hashmesh/pipeline.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/status.h"

namespace hashmesh {
namespace {

struct NamedAlgorithm {
  const char* name;
  v1::Algorithm algorithm;
};

constexpr std::array kAlgorithms = {
    NamedAlgorithm{"sha256", v1::ALGORITHM_SHA256},     NamedAlgorithm{"sha256d", v1::ALGORITHM_SHA256D},
    NamedAlgorithm{"sha3-256", v1::ALGORITHM_SHA3_256}, NamedAlgorithm{"keccak256", v1::ALGORITHM_KECCAK256},
    NamedAlgorithm{"blake3", v1::ALGORITHM_BLAKE3},
};

}  // namespace

Pipeline HashPipeline(v1::Algorithm algorithm, uint32_t iterations) {
  v1::Stage stage;
  stage.mutable_hash()->set_algorithm(algorithm);
  stage.mutable_hash()->set_iterations(iterations);
  return {stage};
}

Pipeline LinkedPipeline(v1::Algorithm algorithm, uint32_t iterations) {
  Pipeline pipeline = HashPipeline(algorithm, iterations);
  pipeline.front().mutable_hash()->set_linked(true);
  return pipeline;
}

PipelineShape ShapeOf(const Pipeline& pipeline) {
  if (pipeline.empty()) return {};
  const v1::Stage& first = pipeline.front();
  PipelineShape shape{
      .takes_digests = !first.has_hash() && first.merkle().leaves() != v1::MerkleStage::LEAVES_DATA,
      .takes_links = first.hash().linked(),
      .gives_roots = pipeline.back().has_merkle(),
      .emits = first.hash().emit()};
  for (const v1::Stage& stage : pipeline) {
    shape.has_groups |= stage.has_smallest() || stage.has_sort() || stage.has_merkle();
    shape.filters |= stage.has_below() || stage.has_dedup();
    shape.uses_index |= stage.has_dedup();
    shape.adds_keys |= AddsKeys(stage);
    if (stage.has_smallest())
      shape.most_in_group = std::min<uint64_t>(shape.most_in_group, stage.smallest().k());
  }
  shape.gives_positions = (shape.has_groups || shape.filters) && !shape.gives_roots;
  return shape;
}

absl::StatusOr<v1::Algorithm> ParseAlgorithm(std::string_view name) {
  const std::string given(name);
  const auto* found = std::ranges::find(kAlgorithms, absl::AsciiStrToLower(given), &NamedAlgorithm::name);
  if (found != kAlgorithms.end()) return found->algorithm;
  const auto append_name = [](std::string* out, const NamedAlgorithm& entry) { out->append(entry.name); };
  return Invalid("unknown algorithm '", given, "'; the algorithms are ",
                 absl::StrJoin(kAlgorithms, ", ", append_name));
}

std::string_view AlgorithmName(v1::Algorithm algorithm) {
  const auto* found = std::ranges::find(kAlgorithms, algorithm, &NamedAlgorithm::algorithm);
  return found == kAlgorithms.end() ? "unknown" : found->name;
}

}  // namespace hashmesh
