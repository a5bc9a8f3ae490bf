// Right digests, for every algorithm and every shape of message.
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>
#include <random>

#include "device/cpu/kernels.h"
#include "tests/device/engine_fixture.h"
#include "tests/support/vectors.h"

namespace hashmesh::test {
namespace {

class Hashing : public EngineTest {
 protected:
  // Checks the messages together, which puts them across lanes, and each alone, which may put it on one core.
  void ExpectKnownAnswers(const device::HashSpec& hash, const Messages& messages, const Messages& digests) {
    ASSERT_FALSE(messages.empty());
    EXPECT_EQ(Hex(Hash(hash, messages)), Hex(Join(digests)));
    std::vector<device::Batch> alone;
    for (const std::string& message : messages) alone.push_back(MakeBatch({message}));
    EXPECT_EQ(Answers({hash}, alone), digests);
    EXPECT_EQ(Digests(hash, messages), Join(digests)) << "the tests' own oracle is wrong";
  }

  void ExpectResponseFile(const device::HashSpec& hash, const std::string& name) {
    Messages messages;
    Messages digests;
    size_t bits = 0;
    const std::vector<std::string> lines = absl::StrSplit(ReadVectorFile(name), absl::ByAnyChar("\r\n"));
    for (const std::string& line : lines) {
      if (line.starts_with("Len = ")) bits = std::stoul(line.substr(6));
      if (bits % 8 != 0) continue;
      if (line.starts_with("Msg = ")) messages.push_back(Unhex(line.substr(6, bits / 4)));
      if (line.starts_with("MD = ")) digests.push_back(Unhex(line.substr(5)));
    }
    ExpectKnownAnswers(hash, messages, digests);
  }

  void ExpectEveryLengthAndAlignment() {
    Messages messages;
    for (size_t size = 0; size <= 300; ++size) messages.push_back(RandomBytes(size, size));
    for (const device::HashSpec& hash : kEveryHash) {
      const std::string expected = Digests(hash, messages);
      for (size_t misalignment = 0; misalignment < 16; ++misalignment) {
        ASSERT_TRUE(Hash(hash, messages, misalignment) == expected)
            << int(hash.algorithm) << " at " << misalignment;
      }
    }
  }

  void ExpectOneSizeBatches() {
    for (const device::HashSpec& hash : kEveryHash) {
      for (const size_t size : {0, 1, 32, 55, 56, 64, 80, 135, 136, 1024, 1025, 4096}) {
        for (const size_t count : {1, 31, 33, 300}) {
          const Messages messages = RandomMessages(count, size, size, size + count);
          const std::string expected = Digests(hash, messages);
          for (const size_t misalignment : {0, 5}) {
            ASSERT_TRUE(Hash(hash, messages, misalignment) == expected)
                << int(hash.algorithm) << ": " << count << " of " << size;
          }
        }
      }
    }
  }
};
HASHMESH_TEST_BACK_ENDS(Hashing);

TEST_P(Hashing, MatchesTheNistAndKeccakVectors) {
  SKIP_WITHOUT_VECTORS();
  ExpectResponseFile(kSha256, "nist-cavp/SHA256ShortMsg.rsp");
  ExpectResponseFile(kSha256, "nist-cavp/SHA256LongMsg.rsp");
  ExpectResponseFile(kSha3, "nist-cavp/SHA3_256ShortMsg.rsp");
  ExpectResponseFile(kSha3, "nist-cavp/SHA3_256LongMsg.rsp");
  ExpectResponseFile(kKeccak, "keccak256/ShortMsgKAT_256.txt");
}

std::string Counting(size_t size) {
  std::string bytes(size, '\0');
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251);
  return bytes;
}

TEST_P(Hashing, MatchesTheBlake3Vectors) {
  SKIP_WITHOUT_VECTORS();
  Messages messages;
  Messages digests;
  const auto file = nlohmann::json::parse(ReadVectorFile("blake3/test_vectors.json"));
  for (const auto& vector : file["cases"]) {
    messages.push_back(Counting(vector["input_len"]));
    digests.push_back(Unhex(vector["hash"].get<std::string>().substr(0, 64)));
  }
  ExpectKnownAnswers(kBlake3, messages, digests);
}

TEST_P(Hashing, GivesTheAnswersThatOthersGotWrong) {
  ExpectKnownAnswers(kKeccak, {"", std::string(135, 'a')},
                     {Unhex("c5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470"),
                      Unhex("34367dc248bbd832f4e3e69dfaac2f92638bd0bbd18f2912ba4ef454919cf446")});
  ExpectKnownAnswers(kSha3, {""},
                     {Unhex("a7ffc6f8bf1ed76651c14756a061d662f580ff4de43b49fa82d80a4b80f8434a")});
  // From b3sum.
  ExpectKnownAnswers(kBlake3, {"", Counting(9'000'001)},
                     {Unhex("af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"),
                      Unhex("4ab3b3b4b5293a5a00e42679f357f45c7cd0aec7845f0a5958928e15041f2687")});
}

TEST_P(Hashing, IsRightForEveryLengthAtEveryAlignment) { ExpectEveryLengthAndAlignment(); }

TEST_P(Hashing, IsRightForBatchesOfOneSize) { ExpectOneSizeBatches(); }

TEST_P(Hashing, IsRightOnNarrowerInstructionSets) {
  if (GetParam() != device::Device::kCpu) GTEST_SKIP() << "only the CPU has them";
  const size_t sets = device::UsableCpuKernels().size();
  for (skipped_instruction_sets = sets - 1; skipped_instruction_sets != 0; --skipped_instruction_sets) {
    Restart();
    EXPECT_EQ(engine_->device_name(), device::UsableCpuKernels()[skipped_instruction_sets].name);
    ExpectEveryLengthAndAlignment();
    ExpectOneSizeBatches();
  }
}

TEST_P(Hashing, RunsThousandsOfLongMessagesOnTheMainDevice) {
  const Messages messages = RandomMessages(1200, 0, kSanitized ? 3000 : 20'000, 1);
  for (const device::HashSpec& hash : kEveryHash)
    EXPECT_TRUE(Hash(hash, messages, 3) == Digests(hash, messages));
  EXPECT_EQ(HashedOnMain(), std::size(kEveryHash) * messages.size());
}

TEST_P(Hashing, KeepsOrderWhenTinyAndHugeMessagesAreMixed) {
  std::mt19937_64 random(2);
  Messages messages;
  for (int i = 0; i < (kSanitized ? 60 : 400); ++i)
    messages.push_back(RandomBytes(random() % (size_t{2} << random() % 19), i));
  for (const size_t size : {65'535, 65'536, 65'537, 131'072, 3'000'000})
    messages.push_back(RandomBytes(size, size));
  std::ranges::shuffle(messages, random);
  for (const device::HashSpec& hash : kEveryHash)
    EXPECT_TRUE(Hash(hash, messages) == Digests(hash, messages));
  EXPECT_GT(HashedOnCpu(), 0);
}

TEST_P(Hashing, GivesTheSameDigestWhereverAMessageIsSplit) {
  std::mt19937_64 random(3);
  for (const device::HashSpec& hash : kEveryHash) {
    for (const size_t unit : {1, 64, 136, 1024, 65'536, 50'001}) {
      std::vector<device::Batch> batches = {MakePiece({"before", ""}, true)};
      std::string whole;
      for (int piece = 0, pieces = 1 + random() % 6; piece < pieces; ++piece) {
        const std::string bytes = RandomBytes(unit * (random() % 5), random());
        whole += bytes;
        if (random() % 4 == 0) batches.push_back(MakeBatch({}));
        batches.push_back(piece + 1 < pieces ? MakePiece({bytes}, true) : MakePiece({bytes, "after"}, false));
      }
      const std::vector<std::string> answers = Answers({hash}, batches);
      EXPECT_EQ(Hex(answers.front()), Hex(Digest(hash, "before")));
      EXPECT_EQ(Hex(answers.back()), Hex(Digests(hash, {whole, "after"})))
          << int(hash.algorithm) << " by " << unit;
      EXPECT_EQ(Join(answers).size(), 3 * device::kDigestBytes);
    }
  }
}

TEST_P(Hashing, CountsPastFourGibibytes) {
  if (kSanitized) GTEST_SKIP() << "it would take minutes";
  const device::Batch mebibyte = MakePiece({std::string(size_t{1} << 20, '\0')}, true);
  std::vector<device::Batch> batches(4097, mebibyte);
  batches.back().continues = false;
  EXPECT_EQ(Hex(Answers({kSha256}, batches).back()),
            "829816e339ff597ec3ada4c30fc840d3f2298444169d242952a54bcf3fcd7747");
  EXPECT_EQ(Hex(Answers({kBlake3}, batches).back()),
            "72f0d67b8d998795377c564d56d7179c99a5e6acc2ed017e4d25329c37924df4");
}

TEST_P(Hashing, FollowsChainsAcrossSlices) {
  for (device::HashSpec hash : {kSha256, kKeccak, kBlake3}) {
    for (const auto& [chains, rounds] : {std::pair{1, 20'000}, {40, 700}, {300, 100}}) {
      hash.rounds = rounds;
      for (const Messages& seeds : {RandomMessages(chains, 32, 32, 4), RandomMessages(chains, 0, 2000, 5)}) {
        EXPECT_TRUE(Hash(hash, seeds) == Digests(hash, seeds)) << int(hash.algorithm) << ": " << chains;
      }
    }
  }
}

TEST_P(Hashing, FeedsEachStageTheDigestsOfTheOneBefore) {
  Messages messages = RandomMessages(5000, 0, 100, 6);
  messages[77] = RandomBytes(300'000, 7);
  const std::string first = Digests(kSha256d, messages);
  const std::string expected = Digests(kBlake3, Split(Digests(kKeccak, Split(first, 32)), 32));
  EXPECT_TRUE(Answers({kSha256d, kKeccak, kBlake3}, {MakeBatch(messages), MakeBatch({})}) ==
              (Messages{expected, ""}));
}

}  // namespace
}  // namespace hashmesh::test
