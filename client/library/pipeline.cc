#include "hashmesh/pipeline.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "status_macros.h"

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

// A stage's `key=value` words. Its parser takes those that it knows, and any left over are an error.
using Settings = std::map<std::string, std::string>;

absl::StatusOr<uint32_t> TakeCount(Settings& settings, const std::string& key, uint32_t fallback) {
  const auto setting = settings.extract(key);
  if (setting.empty()) return fallback;
  const std::string& text = setting.mapped();
  uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(key, " must be a whole number from 1 to ", UINT32_MAX, ", not '", text, "'"));
  }
  return count;
}

absl::StatusOr<v1::Stage> ParseHashStage(const std::string& name, Settings& settings) {
  HASHMESH_ASSIGN_OR_RETURN(const v1::Algorithm algorithm, ParseAlgorithm(name));
  HASHMESH_ASSIGN_OR_RETURN(const uint32_t iterations, TakeCount(settings, "iterations", 1));
  return HashPipeline(algorithm, iterations).front();
}

absl::StatusOr<v1::Stage> ParseStage(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  if (words.empty()) return absl::InvalidArgumentError("it is empty");
  Settings settings;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::pair<std::string, std::string> setting = absl::StrSplit(words[i], absl::MaxSplits('=', 1));
    if (setting.first.empty() || setting.second.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", words[i], "' is not a KEY=VALUE setting, and stages are joined by '|'"));
    }
    if (!settings.insert(setting).second) {
      return absl::InvalidArgumentError(absl::StrCat(setting.first, " is set twice"));
    }
  }
  HASHMESH_ASSIGN_OR_RETURN(v1::Stage stage, ParseHashStage(words.front(), settings));
  if (!settings.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(words.front(), " has no setting '", settings.begin()->first, "'"));
  }
  return stage;
}

}  // namespace

Pipeline HashPipeline(v1::Algorithm algorithm, uint32_t iterations) {
  v1::Stage stage;
  stage.mutable_hash()->set_algorithm(algorithm);
  stage.mutable_hash()->set_iterations(iterations);
  return {stage};
}

absl::StatusOr<Pipeline> ParsePipeline(std::string_view text) {
  const std::vector<std::string> stages = absl::StrSplit(std::string(text), '|');
  Pipeline pipeline;
  for (const std::string& words : stages) {
    absl::StatusOr<v1::Stage> stage = ParseStage(words);
    if (!stage.ok()) return Annotate(absl::StrCat("pipeline stage ", pipeline.size() + 1), stage.status());
    pipeline.push_back(*std::move(stage));
  }
  return pipeline;
}

absl::StatusOr<v1::Algorithm> ParseAlgorithm(std::string_view name) {
  const std::string given(name);
  const auto* found = std::ranges::find(kAlgorithms, absl::AsciiStrToLower(given), &NamedAlgorithm::name);
  if (found != kAlgorithms.end()) return found->algorithm;
  const auto append_name = [](std::string* out, const NamedAlgorithm& entry) { out->append(entry.name); };
  return absl::InvalidArgumentError(absl::StrCat("unknown algorithm '", given, "'; the algorithms are ",
                                                 absl::StrJoin(kAlgorithms, ", ", append_name)));
}

std::string_view AlgorithmName(v1::Algorithm algorithm) {
  const auto* found = std::ranges::find(kAlgorithms, algorithm, &NamedAlgorithm::algorithm);
  return found == kAlgorithms.end() ? "unknown" : found->name;
}

}  // namespace hashmesh
