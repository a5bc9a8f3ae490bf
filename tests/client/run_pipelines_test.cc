// `hashmesh run` with stages that drop, reorder and combine, as a user runs it.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/client/command_fixture.h"

namespace hashmesh {
namespace {

using Lines = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

class CommandPipelines : public CommandTest {
 protected:
  Lines Output(const Lines& words, const std::string& input) const {
    return absl::StrSplit(Succeed(words, input), '\n', absl::SkipEmpty());
  }
};

// The digest that is `byte` 32 times, in hex.
std::string Filled(char byte) { return test::Hex(std::string(32, byte)); }
std::string Sha256dOf(const std::string& hex) {
  return test::Hex(test::Digest(test::kSha256d, test::Unhex(hex)));
}
std::string Text(const Lines& lines) { return absl::StrJoin(lines, "\n") + "\n"; }

std::string Reversed(const std::string& hex) {
  std::string bytes = test::Unhex(hex);
  std::ranges::reverse(bytes);
  return test::Hex(bytes);
}

// Of Bitcoin's block 100000, as a block explorer shows them.
Lines Txids() {
  return {"8c14f0db3df150123e6f3dbbf30f8b955a8249b62ac1d1ff16284aefa3d06d87",
          "fff2525b8931402dd09222c50775608f75787bd2b87e56995a7bdd30f79702c4",
          "6359f0868171b1d194cbee1af2f16ea598ae8fad666d9b012c8ed2b79a236ec4",
          "e9a66845e05d5abc0ad04ec80f774a7e585c6e8db975962d069a522137b80c1d"};
}
constexpr char kBlockRoot[] = "f3e94742aca4b5ef85488dc37c06c3282295ffec960994b2c0d5ac2a25a95766";

TEST_P(CommandPipelines, SmallestPrintsDigestsInAscendingOrderWithTheirPositions) {
  Lines messages;
  Lines expected;
  for (int i = 0; i < 5000; ++i) {
    const std::string digest = test::Digest(test::kSha256d, messages.emplace_back(std::to_string(i)));
    expected.push_back(absl::StrCat(test::Hex(digest), " position=", i));
  }
  std::ranges::sort(expected);
  expected.resize(10);
  EXPECT_EQ(Output({"run", "sha256d | smallest 10"}, Text(messages)), expected);
}

TEST_P(CommandPipelines, ResultsNameTheirGroupAndTheLastGroupMayBeShort) {
  const std::string input = Text({Filled(2), Filled(1), Filled(9), Filled(8), Filled(3)});
  EXPECT_THAT(Output({"run", "sort | below " + Filled(7) + " order=big", "--group-size", "2"}, input),
              ElementsAre(Filled(1) + " position=1 group=0", Filled(2) + " position=0 group=0",
                          Filled(3) + " position=4 group=2"));
}

TEST_P(CommandPipelines, ABitcoinTreeOverHexAsksWhichWayRoundItsTxidsAre) {
  const std::string tree = "merkle bitcoin leaves=hashes";
  const Exit unsaid = Hashmesh({"run", tree, "--hex"}, Text(Txids()));
  EXPECT_EQ(unsaid.exit_code, 1);
  EXPECT_EQ(unsaid.out, "");
  EXPECT_THAT(unsaid.err, HasSubstr("--hex-order explorer"));
  EXPECT_THAT(Output({"run", tree, "--hex-order", "explorer"}, Text(Txids())), ElementsAre(kBlockRoot));

  Lines internal = Txids();
  std::ranges::transform(internal, internal.begin(), Reversed);
  EXPECT_THAT(Output({"run", tree, "--hex-order", "internal"}, Text(internal)),
              ElementsAre(Reversed(kBlockRoot)));
  EXPECT_THAT(Output({"run", tree, "--record-size", "32"}, test::Unhex(absl::StrJoin(internal, ""))),
              ElementsAre(Reversed(kBlockRoot)));
}

TEST_P(CommandPipelines, DigestsAreReadAsPeopleSaveThem) {
  const Lines txids = Txids();
  const std::string text =
      absl::StrCat("\xef\xbb\xbf", "0x", txids[0], "\r\n\r\n ", absl::AsciiStrToUpper(txids[1]), "\t\r\n",
                   txids[2], "\n\n", txids[3]);
  EXPECT_THAT(Output({"run", "merkle bitcoin leaves=hashes", "--hex-order=explorer"}, text),
              ElementsAre(kBlockRoot));
}

TEST_P(CommandPipelines, AShortDigestIsNamedAndItsGroupGivesNothing) {
  const Exit outcome =
      Hashmesh({"run", "smallest 1", "--group-size=2"}, Text({Filled(2), Filled(1), Filled(0), "", "abcd"}));
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, Filled(1) + " position=1 group=0\n");
  EXPECT_THAT(outcome.err,
              HasSubstr("line 5: this pipeline reads digests, and a digest has 64 hex digits, not 4"));
}

TEST_P(CommandPipelines, OnlyTheTreeWithARepeatedLastLeafIsCalledMutated) {
  const Lines words = {"run", "merkle bitcoin leaves=data"};
  const Lines honest = Output(words, "a\nb\nc\n");
  ASSERT_EQ(honest.size(), 1);
  EXPECT_THAT(Output(words, "a\nb\nc\nc\n"), ElementsAre(honest[0], "mutated group=0"));
}

TEST_P(CommandPipelines, ProofsAndEmittedDigestsAreLinesOfTheirOwn) {
  const std::string a = Sha256dOf("0a");
  const std::string b = Sha256dOf("0b");
  const std::string c = Sha256dOf("0c");
  const std::string left = Sha256dOf(a + b);
  const std::string right = Sha256dOf(c + c);
  EXPECT_THAT(
      Output({"run", "sha256d emit | merkle bitcoin prove=1", "--hex"}, "0a\n0b\n0c\n"),
      testing::UnorderedElementsAre(
          "message " + a + " position=0", "message " + b + " position=1", "message " + c + " position=2",
          Sha256dOf(left + right),
          "proof " + b + " position=1 group=0 leaf_index=1 leaf_count=3 siblings=" + a + "," + right));
}

TEST_P(CommandPipelines, NoInputIsOneEmptyTree) {
  EXPECT_THAT(Output({"run", "merkle rfc6962 leaves=data"}, ""),
              ElementsAre(test::Hex(test::Digest(test::kSha256, ""))));
  const Exit outcome = Hashmesh({"run", "merkle bitcoin leaves=data"});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, "");
}

TEST_P(CommandPipelines, AFullGroupOnALivePipeIsAnsweredWithoutWaitingForMore) {
  Process process(Launching({"run", "smallest 1", "--group-size", "2"}));
  process.Write(Text({Filled(2), Filled(1)}));
  EXPECT_EQ(process.ReadLine(), Filled(1) + " position=1 group=0\n");
  EXPECT_EQ(process.Finish().out, "");
}

TEST_P(CommandPipelines, FlagsThatDoNotSuitThePipelineAreNamed) {
  const std::vector<std::pair<Lines, std::string>> mistakes = {
      {{"run", "sha256", "--group-size", "2"}, "--group-size needs a pipeline with smallest, sort or merkle"},
      {{"run", "sort", "--group-size", "0"}, "--group-size"},
      {{"run", "sort", "--group-size=-1"}, "--group-size"},
      {{"run", "sort", "--lines"}, "this pipeline reads digests"},
      {{"run", "merkle ssz", "--record-size", "64"}, "this pipeline reads digests"},
      {{"run", "sort | merkle bitcoin"}, "--hex-order"},
      {{"run", "merkle ssz | sort"}, "nothing may follow merkle"},
  };
  for (const auto& [words, cause] : mistakes) {
    const Exit outcome = Hashmesh(words);
    EXPECT_EQ(outcome.exit_code, 1) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

HASHMESH_TEST_BACK_ENDS(CommandPipelines);

}  // namespace
}  // namespace hashmesh
