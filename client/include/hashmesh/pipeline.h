// Pipelines, and the text that names them. Everything here is a pure function. Only the form of a pipeline is
// checked here; whether it can run is for the daemon to say.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh {

using Pipeline = std::vector<v1::Stage>;

// The pipeline of one `hash` stage.
Pipeline HashPipeline(v1::Algorithm algorithm, uint32_t iterations = 1);

// Reads stages joined by `|`, such as "sha256d" or "keccak256 | sha256 iterations=1000".
absl::StatusOr<Pipeline> ParsePipeline(std::string_view text);

// The names are sha256, sha256d, sha3-256, keccak256 and blake3, in either case.
absl::StatusOr<v1::Algorithm> ParseAlgorithm(std::string_view name);

// "unknown" for an algorithm that is newer than this library.
std::string_view AlgorithmName(v1::Algorithm algorithm);

}  // namespace hashmesh
