#include "hashmesh/pipeline.h"

#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "tests/client/matchers.h"

namespace hashmesh {
namespace {

TEST(PipelineText, NamesEveryAlgorithmOfTheContract) {
  for (int number = 1; number <= v1::Algorithm_MAX; ++number) {
    const auto algorithm = static_cast<v1::Algorithm>(number);
    EXPECT_EQ(Value(ParseAlgorithm(AlgorithmName(algorithm))), algorithm);
  }
}

TEST(PipelineText, ReadsStagesAndSettingsWhateverTheSpacingAndCase) {
  const Pipeline pipeline = Value(ParsePipeline(" Keccak256|\tsha3-256  iterations=4294967295\n"));
  ASSERT_EQ(pipeline.size(), 2);
  EXPECT_EQ(pipeline[0].hash().algorithm(), v1::ALGORITHM_KECCAK256);
  EXPECT_EQ(pipeline[0].hash().iterations(), 1);
  EXPECT_EQ(pipeline[1].hash().algorithm(), v1::ALGORITHM_SHA3_256);
  EXPECT_EQ(pipeline[1].hash().iterations(), UINT32_MAX);
}

TEST(PipelineText, AMistakeIsRefusedWithItsStageAndCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"", "stage 1: it is empty"},
      {"sha256 |", "stage 2: it is empty"},
      {"sha256 | md5", "stage 2: unknown algorithm 'md5'; the algorithms are sha256, sha256d"},
      {"sha256 blake3", "'blake3' is not a KEY=VALUE setting"},
      {"sha256 rounds=2", "no setting 'rounds'"},
      {"sha256 iterations=2 iterations=3", "iterations is set twice"},
      {"sha256 iterations=0", "not '0'"},
      {"sha256 iterations=-1", "not '-1'"},
      {"sha256 iterations=1e6", "not '1e6'"},
      {"sha256 iterations=4294967296", "not '4294967296'"},
  };
  for (const auto& [text, cause] : mistakes) {
    EXPECT_THAT(ParsePipeline(text).status(), Fails(absl::StatusCode::kInvalidArgument, cause)) << text;
  }
}

}  // namespace
}  // namespace hashmesh
