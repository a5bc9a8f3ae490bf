// Merkle trees: published vectors, mistakes that others shipped, awkward sizes, and limits.
#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "tests/server/pipeline_fixture.h"
#include "tests/support/bitcoin_block.h"
#include "tests/support/vectors.h"

namespace hashmesh::test {
namespace {

using ::testing::ElementsAre;

class Trees : public PipelineTest {};
HASHMESH_TEST_BACK_ENDS(Trees);

const std::string kProveAll = "leaves: LEAVES_HASHES prove_all: true";
const std::string kProveAllData = "leaves: LEAVES_DATA prove_all: true";

nlohmann::json ReadJson(const std::string& name) { return nlohmann::json::parse(ReadVectorFile(name)); }
std::string Unhex0x(const std::string& hex) { return Unhex(hex.substr(2)); }

std::string Unbase64(const std::string& text) {
  std::string bytes;
  EXPECT_TRUE(absl::Base64Unescape(text, &bytes));
  return bytes;
}

// A number as the ABI encodes it.
std::string Word(uint64_t value) {
  std::string word(32, '\0');
  for (int i = 0; i < 8; ++i) word[31 - i] = static_cast<char>(value >> (8 * i));
  return word;
}

TEST_P(Trees, GiveTheRootsOfRealBitcoinBlocksWithTheirTxids) {
  SKIP_WITHOUT_VECTORS();
  for (const char* name : {"bitcoin/block-277647.raw", "bitcoin/segwit-block.raw"}) {
    const std::string block = ReadVectorFile(name);
    const Messages transactions = TransactionsOf(block);
    const v1::HashResponse results =
        Check(Pipeline({"hash { algorithm: ALGORITHM_SHA256D emit: true }", Merkle("BITCOIN", kProveAll)}),
              {transactions});
    EXPECT_EQ(results.digests(), block.substr(36, 32));
    EXPECT_TRUE(results.message_digests() == Digests(kSha256d, transactions));
    EXPECT_THAT(results.mutated_groups(), ElementsAre());
    EXPECT_EQ(Check(Pipeline({Merkle("BITCOIN", "leaves: LEAVES_DATA")}), {transactions}).digests(),
              block.substr(36, 32));
  }
}

TEST_P(Trees, GiveTheRootsAndProofsOfRfc6962) {
  SKIP_WITHOUT_VECTORS();
  const nlohmann::json roots = ReadJson("rfc6962/roots.json");
  Groups prefixes(1);
  for (const std::string leaf : roots["leaf_inputs_hex"]) {
    prefixes.push_back(prefixes.back());
    prefixes.back().push_back(Unhex(leaf));
  }
  const v1::HashRequest pipeline = Pipeline({Merkle("RFC6962", kProveAllData)});
  EXPECT_EQ(Hex(Check(pipeline, prefixes).digests()), Join(roots["roots_by_tree_size_hex"].get<Messages>()));
  for (int i = 0; i < 5; ++i) {
    const nlohmann::json file = ReadJson("rfc6962/inclusion-" + std::to_string(i) + ".json");
    const v1::HashResponse results = Check(pipeline, {prefixes[file["treeSize"].get<size_t>()]});
    const v1::Proof& proof = results.proofs(file["leafIdx"].get<int>());
    std::string siblings;
    for (const std::string sibling : file["proof"]) siblings += Unbase64(sibling);
    EXPECT_EQ(proof.siblings(), siblings);
    EXPECT_EQ(proof.leaf(), Unbase64(file["leafHash"]));
    EXPECT_EQ(results.digests(), Unbase64(file["root"]));
  }
}

TEST_P(Trees, GiveTheDepositRootAfterEachDeposit) {
  SKIP_WITHOUT_VECTORS();
  const std::string text = ReadVectorFile("ssz/eip4881_test_cases.yaml");
  size_t at = 0;
  const auto next = [&](const std::string& key) {
    at = text.find(key + ": \"0x", at);
    return at == std::string::npos ? "" : Unhex(text.substr(at + key.size() + 5, 64));
  };
  Groups prefixes;
  Messages deposits;
  std::string roots;
  for (std::string deposit; !(deposit = next("deposit_data_root")).empty(); roots += next("deposit_root")) {
    deposits.push_back(deposit);
    prefixes.push_back(deposits);
  }
  ASSERT_EQ(prefixes.size(), 512);
  EXPECT_TRUE(
      Check(Pipeline({Merkle("SSZ", "leaves: 2 depth: 32 mix_in_length: true prove: [0, 1000]")}), prefixes)
          .digests() == roots);
}

TEST_P(Trees, MatchOpenZeppelinsDumps) {
  SKIP_WITHOUT_VECTORS();
  const std::string leaf_rule = "hash { algorithm: ALGORITHM_KECCAK256 iterations: 2 }";
  const std::string tree = Merkle("OPENZEPPELIN", kProveAll);
  const std::pair<std::string, v1::HashRequest> dumps[] = {
      {"simple-v1.sorted", Pipeline({kSort, tree})},
      {"simple-v1.unsorted", Pipeline({tree})},
      {"standard-v1.sorted", Pipeline({leaf_rule, kSort, tree})},
      {"standard-v1.unsorted", Pipeline({Merkle("OPENZEPPELIN", kProveAllData)})}};
  for (const auto& [name, pipeline] : dumps) {
    const nlohmann::json dump = ReadJson("openzeppelin/" + name + ".1_0_6.json");
    Messages rows;
    for (const nlohmann::json& row : dump["values"]) {
      const bool standard = row["value"].is_array();
      const std::string value = standard ? row["value"][0] : row["value"];
      rows.push_back(standard ? Word(32) + Word(value.size()) + value + std::string(32 - value.size(), '\0')
                              : Unhex0x(value));
    }
    const v1::HashResponse results = Check(pipeline, {rows});
    EXPECT_EQ(results.digests(), Unhex0x(dump["tree"][0])) << name;
    ASSERT_EQ(results.proofs_size(), rows.size());
    for (const v1::Proof& proof : results.proofs()) {
      std::string siblings;
      for (size_t node = dump["values"][proof.position()]["treeIndex"]; node != 0; node = (node - 1) / 2) {
        siblings += Unhex0x(dump["tree"][node % 2 == 0 ? node - 1 : node + 1]);
      }
      EXPECT_EQ(proof.siblings(), siblings) << name;
    }
  }
  const nlohmann::json example = ReadJson("openzeppelin/readme_example.json");
  Messages rows;
  for (const nlohmann::json& row : example["values"]) {
    rows.push_back(std::string(12, '\0') + Unhex0x(row[0]) + Word(std::stoull(row[1].get<std::string>())));
  }
  EXPECT_EQ(Check(Pipeline({leaf_rule, kSort, tree}), {rows}).digests(), Unhex0x(example["root"]));
}

TEST_P(Trees, OfBitcoinAreFlaggedOnlyWhenRealSiblingsAreEqual) {
  const Groups groups = {{"a", "b", "c"},
                         {"a", "b", "c", "c"},
                         {"a", "b", "b", "c"},
                         {"a", "b", "c", "d", "e", "f"},
                         {"a", "b", "c", "d", "e", "f", "e", "f"},
                         {"a"},
                         {"a"}};
  const v1::HashRequest pipeline = Pipeline({Merkle("BITCOIN", "leaves: LEAVES_DATA")});
  const v1::HashResponse results = Check(pipeline, groups);
  const Messages roots = Split(results.digests(), 32);
  EXPECT_EQ(roots[0], roots[1]);
  EXPECT_EQ(roots[3], roots[4]);
  EXPECT_THAT(results.mutated_groups(), ElementsAre(1, 4));

  // Equal subtrees of every height, each with no smaller pair in it.
  Groups doubled;
  for (size_t half = 1; half <= 16'384; half *= 2) {
    const std::string bytes = RandomBytes(half * 32, half);
    doubled.push_back(Split(bytes + bytes, 32));
    doubled.push_back(RandomDigests(half + 1, half));
  }
  EXPECT_EQ(Check(Pipeline({Merkle("BITCOIN")}), doubled).mutated_groups_size(), 15);
}

TEST_P(Trees, OfBitcoinAreFlaggedEachInItsPlaceAmongManyTinyOnes) {
  const Messages leaves = RandomDigests(2, 1);
  Groups groups(40'000, leaves);
  for (const size_t mutated : {0, 31, 32, 127, 128, 32'767, 32'768, 39'999}) groups[mutated][1] = leaves[0];
  EXPECT_EQ(Check(Pipeline({Merkle("BITCOIN")}), groups).mutated_groups_size(), 8);
}

TEST_P(Trees, ThatAreEmptyFollowTheirSchemesRule) {
  EXPECT_EQ(Check(Pipeline({Merkle("RFC6962")}), {{}}).digests(), Digest(kSha256, ""));
  EXPECT_EQ(Check(Pipeline({Merkle("SSZ")}), {{}}).digests(), std::string(32, '\0'));
  EXPECT_EQ(Hex(Check(Pipeline({Merkle("SSZ", "leaves: 2 depth: 32 mix_in_length: true")}), {{}}).digests()),
            "d70a234731285c6804c2a4f56711ddb8c82c99740f207854891028af34e27e5e");
  for (const char* scheme : {"BITCOIN", "OPENZEPPELIN"}) {
    EXPECT_THAT(Call({Pipeline({Merkle(scheme)})}).status, FailsWith(grpc::INVALID_ARGUMENT, "merkle"));
  }
}

TEST_P(Trees, ThatCannotBeBuiltOrProvedFailTheCallAfterTheEarlierAnswers) {
  const Messages four(4, std::string(32, '\0'));
  const std::pair<v1::HashRequest, Messages> cases[] = {
      {Pipeline({Merkle("BITCOIN")}), {}},
      {Pipeline({kSort, Merkle("OPENZEPPELIN")}), {}},
      {Pipeline({Merkle("SSZ", "leaves: 2 depth: 2")}), RandomDigests(5, 1)},
      {Pipeline({Below(four[0]), Merkle("RFC6962", "leaves: 2 prove: [0, 5]")}), RandomDigests(5, 2)},
      {Pipeline({Merkle("RFC6962", "leaves: 2 prove: 18446744073709551615")}), four},
  };
  for (const auto& [pipeline, bad] : cases) {
    const Expected expected = Model(pipeline, {four, bad});
    ASSERT_TRUE(expected.fails);
    const Outcome outcome = Call({WithGroups(pipeline, {four}), WithGroups(pipeline, {bad})});
    ExpectOutcome(outcome, pipeline, expected);
    EXPECT_GE(outcome.results.count(), 1);
    Outcome unary;
    unary.status = Unary(WithGroups(pipeline, {four, bad}), unary.results);
    ExpectOutcome(unary, pipeline, expected);
  }
}

TEST_P(Trees, OfEverySmallSizeMatchTheirDefinitionsWithEveryProof) {
  Groups groups;
  for (size_t count = 1; count <= 70; ++count) groups.push_back(RandomDigests(count, count));
  for (const size_t count : {255, 256, 257, 1}) groups.push_back(RandomDigests(count, count));
  for (const std::string& scheme : kSchemes) {
    for (const char* options : {"leaves: 2", "leaves: 2 prove_all: true"})
      Check(Pipeline({Merkle(scheme, options)}), groups);
  }
  for (const char* options :
       {"depth: 9", "mix_in_length: true", "depth: 64 mix_in_length: true prove: [0, 9, 2600]"}) {
    Check(Pipeline({Merkle("SSZ", std::string("leaves: 2 ") + options)}), groups);
  }
  EXPECT_EQ(Check(Pipeline({Merkle("SSZ", "leaves: 2 depth: 0")}), {groups[0]}).digests(), groups[0][0]);
}

TEST_P(Trees, AroundAPowerOfTwoMatchTheirDefinitions) {
  const Groups groups = {RandomDigests(65'535, 1), RandomDigests(65'536, 2), RandomDigests(65'537, 3)};
  for (const std::string& scheme : kSchemes) {
    v1::HashResponse roots = Check(
        Pipeline({Merkle(scheme, "leaves: 2 prove: [0, 65534, 65535, 100000, 196606, 196607]")}), groups);
    roots.clear_proofs();
    EXPECT_EQ(Difference(Call({WithGroups(Pipeline({Merkle(scheme)}), groups)}).results, roots), "")
        << scheme;
  }
}

TEST_P(Trees, OfThreeSchemesStreamInFlatMemory) {
  if (kSanitized) GTEST_SKIP() << "memory use says little under a sanitizer";
  // On a GPU, whose memory is not seen here, there are more leaves than a stage may hold.
  const size_t blocks = GetParam() == device::Device::kCuda ? 1024 : 128;
  const Messages block = RandomDigests(32'768, 4);
  const Region region = Ask(block.size() * 32);
  for (const char* scheme : {"BITCOIN", "RFC6962", "SSZ"}) {
    const v1::HashRequest pipeline = Pipeline({Merkle(scheme)});
    const std::string block_root = Check(pipeline, {block}).digests();
    v1::HashRequest request = pipeline;
    *request.mutable_packed()->mutable_shared() = region.Put(0, Join(block));
    request.mutable_packed()->set_message_size(32);
    const auto stub = NewStub();
    const auto call = Open(*stub);
    const size_t before = ResidentBytes();
    for (size_t i = 0; i < blocks; ++i) {
      call->stream->Write(request);
      ASSERT_EQ(call->ReadAnswer(), "");
    }
    EXPECT_LT(ResidentBytes(), before + (size_t{48} << 20)) << scheme;
    call->stream->WritesDone();
    EXPECT_EQ(call->ReadAnswer(), Model(pipeline, {Messages(blocks, block_root)}).results.digests())
        << scheme;
    EXPECT_TRUE(call->stream->Finish().ok());
  }
}

}  // namespace
}  // namespace hashmesh::test
