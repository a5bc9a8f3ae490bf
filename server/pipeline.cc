#include "server/pipeline.h"

#include <algorithm>

#include "server/limits.h"
#include "server/status.h"

namespace hashmesh::server {
namespace {

struct KnownAlgorithm {
  v1::Algorithm name;
  device::HashSpec once;
};

constexpr KnownAlgorithm kAlgorithms[] = {
    {v1::ALGORITHM_SHA256, {device::Algorithm::kSha256, 1}},
    {v1::ALGORITHM_SHA256D, {device::Algorithm::kSha256, 2}},
    {v1::ALGORITHM_SHA3_256, {device::Algorithm::kSha3, 1}},
    {v1::ALGORITHM_KECCAK256, {device::Algorithm::kKeccak, 1}},
    {v1::ALGORITHM_BLAKE3, {device::Algorithm::kBlake3, 1}},
};

absl::StatusOr<device::StageSpec> ReadHash(const v1::HashStage& stage) {
  const auto* known = std::ranges::find(kAlgorithms, stage.algorithm(), &KnownAlgorithm::name);
  if (stage.algorithm() == v1::ALGORITHM_UNSPECIFIED) return Invalid(".hash.algorithm: choose one");
  if (known == std::end(kAlgorithms)) {
    return Invalid(".hash.algorithm: this version does not know algorithm ", stage.algorithm());
  }
  if (stage.iterations() > kMaxIterations) return Invalid(".hash.iterations: the limit is ", kMaxIterations);
  device::HashSpec spec = known->once;
  spec.rounds *= std::max(1U, stage.iterations());
  return spec;
}

absl::StatusOr<device::StageSpec> ReadStage(const v1::Stage& stage) {
  switch (stage.kind_case()) {
    case v1::Stage::kHash:
      return ReadHash(stage.hash());
    case v1::Stage::KIND_NOT_SET:
      break;
  }
  return Invalid(": the stage has no kind");
}

}  // namespace

absl::StatusOr<device::Pipeline> ReadPipeline(const v1::HashRequest& request) {
  if (request.pipeline().empty()) return Invalid("pipeline: a call's first request needs one");
  device::Pipeline pipeline;
  for (const v1::Stage& stage : request.pipeline()) {
    absl::StatusOr<device::StageSpec> spec = ReadStage(stage);
    if (!spec.ok()) return Invalid("pipeline[", pipeline.size(), "]", spec.status().message());
    pipeline.push_back(*std::move(spec));
  }
  return pipeline;
}

std::vector<v1::Algorithm> KnownAlgorithms() {
  std::vector<v1::Algorithm> names;
  for (const KnownAlgorithm& known : kAlgorithms) names.push_back(known.name);
  return names;
}

}  // namespace hashmesh::server
