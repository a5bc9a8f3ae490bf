// `hashmesh run`, `status` and `bench`, as a user runs them.
#include <fcntl.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/client/command_fixture.h"

namespace hashmesh {
namespace {

using testing::HasSubstr;

class Command : public CommandTest {};

std::string HexLines(const std::vector<std::string>& messages,
                     v1::Algorithm algorithm = v1::ALGORITHM_SHA256) {
  std::string lines;
  for (const Digest& digest : Expected(algorithm, messages)) lines += Hex(digest) + "\n";
  return lines;
}

TEST_P(Command, RunHashesRecordsOfAnySizeFromAFileOrAPipe) {
  for (const size_t record_bytes : {7, 80, 70'001, 1'048'577, 4'194'305}) {
    const size_t records = std::min<size_t>(9'000'000 / record_bytes, 170'000);
    const std::string bytes = test::RandomBytes(records * record_bytes, record_bytes);
    WriteFile("records", bytes);
    const std::string expected = HexLines(test::Split(bytes, record_bytes), v1::ALGORITHM_SHA256D);
    const std::string size = std::to_string(record_bytes);
    for (const std::string transport : {"auto", "socket", "shared"}) {
      SCOPED_TRACE(testing::Message() << record_bytes << " bytes by " << transport);
      EXPECT_TRUE(Succeed({"--transport", transport, "run", "sha256d", "records", "--record-size", size}) ==
                  expected);
    }
    EXPECT_TRUE(Succeed({"run", "sha256d", "--record-size", size}, bytes) == expected);
  }
}

TEST_P(Command, RunRefusesAPartialLastRecordAfterPrintingTheWholeOnes) {
  for (const size_t record_bytes : {4, 5'000'000}) {
    const std::string record(record_bytes, 'r');
    const Exit outcome =
        Hashmesh({"run", "sha256", "--record-size", std::to_string(record_bytes)}, record + "abc");
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.out, HexLines({record}));
    EXPECT_THAT(outcome.err, HasSubstr("the last record has only 3 of"));
  }
}

TEST_P(Command, RunHashesEveryByteOfALineButItsNewline) {
  const std::vector<std::string> lines = {
      "\xef\xbb\xbfone\r", "", " padded ", std::string("a\0b", 3), std::string(3'000'000, 'x'), "last"};
  for (const std::string ending : {"", "\n"}) {
    const Exit outcome = Hashmesh({"run", "sha256", "--lines"}, absl::StrJoin(lines, "\n") + ending);
    EXPECT_EQ(outcome.exit_code, 0);
    EXPECT_EQ(outcome.out, HexLines(lines));
    EXPECT_THAT(outcome.err, HasSubstr("hashed as part of their lines"));
  }
  EXPECT_EQ(Succeed({"run", "sha256"}, ""), "");
}

TEST_P(Command, RunReadsHexAsPeopleSaveIt) {
  const std::string text =
      "\xef\xbb\xbf"
      "0x616263\r\n\r\n  0XABcdEF\t\n   \n0x\n" +
      std::string(600'000, '7') + "\n00";
  EXPECT_EQ(Succeed({"run", "sha256", "--hex"}, text),
            HexLines({"abc", "\xab\xcd\xef", "", std::string(300'000, '\x77'), std::string(1, '\0')}));
}

TEST_P(Command, RunNamesABadHexLineAndPrintsOnlyTheDigestsBeforeIt) {
  for (const auto& [line, cause] : {std::pair("6g", "line 3: 'g' is not a hex digit"),
                                    {"61 62", "line 3: ' ' is not"},
                                    {"0x616", "line 3: an odd number of hex digits"}}) {
    const Exit outcome = Hashmesh({"run", "sha256", "--hex"}, std::string("61\n\n") + line + "\n62\n");
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.out, HexLines({"a"}));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_THAT(Hashmesh({"run", "sha256", "--hex"}, std::string("\xff\xfe"
                                                               "6\0"
                                                               "1\0",
                                                               6))
                  .err,
              HasSubstr("UTF-16"));
}

TEST_P(Command, TextWhoseLinesEndWithCrAloneIsNamed) {
  const std::string digest(64, 'a');
  Succeed({"index", "create", "set", "--keys-only", "--ephemeral"});
  for (const auto& [words, line] : {std::pair<std::vector<std::string>, std::string>{{"run", "sort"}, digest},
                                    {{"index", "insert", "set"}, digest},
                                    {{"sum", "-c"}, digest + "  file"}}) {
    const Exit outcome = Hashmesh(words, absl::StrCat(line, "\r", line, "\r"));
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr("line 1: lines end with CR alone"));
  }
}

TEST_P(Command, RunChainsStagesAndIterations) {
  Digest digest = Expected(v1::ALGORITHM_BLAKE3, {"seed"}).front();
  for (int i = 0; i < 1000; ++i)
    digest = Expected(v1::ALGORITHM_SHA256, {{digest.begin(), digest.end()}}).front();
  EXPECT_EQ(Succeed({"run", "blake3 | sha256 iterations=1000"}, "seed\n"), Hex(digest) + "\n");
}

TEST_P(Command, RunAnswersALivePipeWithoutWaitingForMore) {
  for (const auto& [flag, message] : {std::pair("--lines", "abc"), {"--record-size=4", "abc\n"}}) {
    Process process(Launching({"run", "sha256", flag}));
    for (int i = 0; i < 3; ++i) {
      process.Write("abc\n");
      EXPECT_EQ(process.ReadLine(), HexLines({message}));
    }
    EXPECT_EQ(process.Finish().exit_code, 0);
  }
}

TEST_P(Command, RunDrawsAProgressBarOnATerminal) {
  const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal.valid() || unlockpt(terminal.get()) != 0)
    GTEST_SKIP() << "there are no pseudo-terminals here";
  WriteFile("lines", "abc\n");
  Launch launch = Launching({"run", "sha256", "lines"});
  launch.err_path = ptsname(terminal.get());
  EXPECT_EQ(Process(launch).Finish().out, HexLines({"abc"}));
  std::string screen(4096, '\0');
  ASSERT_GT(read(terminal.get(), screen.data(), screen.size()), 0);
  EXPECT_THAT(screen, HasSubstr("=] 100%"));
}

TEST_P(Command, OutputThatCannotBeWrittenIsAFailure) {
  for (const std::vector<std::string>& words :
       {std::vector<std::string>{"run", "sha256"}, {"sum"}, {"status"}}) {
    Launch launch = Launching(words);
    launch.out_path = "/dev/full";
    // Their digests are many writes' worth.
    const Exit outcome = Process(launch).Finish(std::string(50'000, '\n'));
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_THAT(outcome.err, HasSubstr("write error"));
  }
}

TEST_P(Command, AMistakeInTheArgumentsIsNamed) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
      {{"run", "md5"}, "unknown algorithm 'md5'"},
      {{"run", "sha256", "no\nfile"}, "'no\\nfile': No such file"},
      {{"run", "sha256", "--hex", "--record-size", "4"}, "excludes"},
      {{"run", "sha256", "--record-size", "0"}, "--record-size"},
      {{"run", "sha256", "--record-size=-1"}, "--record-size"},
      {{"run", "sha256 iterations=4294967295"}, "iterations"},
      {{"--transport", "pigeon", "status"}, "pigeon"},
      {{"bench", "--batch", "1000000", "--message-size", "1GiB"}, "at most 4 GiB"},
  };
  for (const auto& [words, cause] : mistakes) {
    const Exit outcome = Hashmesh(words);
    EXPECT_EQ(outcome.exit_code, 1) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST_P(Command, StatusDescribesTheDaemonThatTheEnvironmentNames) {
  const Exit outcome =
      Process({.words = {"env", "HASHMESH_SERVER=" + address(), SiblingProgram("hashmesh"), "status"}})
          .Finish();
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, HasSubstr(Connect().description().device_name()));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("shared memory +yes"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("request_bytes +[1-9]"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("smallest_k +[1-9]"));
}

TEST_P(Command, BenchReportsThroughputAndLatencyByEachTransport) {
  for (const auto& [transport, streams] :
       {std::pair("shared", "2 through shared memory"), {"socket", "2 through the socket"}}) {
    const std::string report = Succeed({"bench", "--transport", transport, "-a", "blake3", "--message-size",
                                        "1KiB", "--batch", "200", "--streams", "2", "--seconds", "0.1"});
    EXPECT_THAT(report, HasSubstr("blake3, 1024-byte messages, 200 a batch"));
    EXPECT_THAT(report, HasSubstr(streams));
    EXPECT_THAT(report, testing::ContainsRegex(" [1-9][0-9]* batches/s"));
    EXPECT_THAT(report, testing::ContainsRegex("p99 [1-9]"));
  }
}

HASHMESH_TEST_BACK_ENDS(Command);

}  // namespace
}  // namespace hashmesh
