#include "absl/strings/str_cat.h"
#include "checksum_line.h"
#include "commands.h"
#include "common/status.h"
#include "console.h"
#include "hash_files.h"
#include "lines.h"

namespace hashmesh::command {
namespace {

struct List {
  std::string name;
  std::vector<std::string> paths;
  std::vector<Digest> digests;
  size_t malformed = 0;
};

struct Tally {
  size_t matched = 0;
  size_t mismatched = 0;
  size_t unreadable = 0;
};

absl::StatusOr<List> ReadList(const std::string& path, const std::string& tag, bool warn) {
  HASHMESH_ASSIGN_OR_RETURN(Input input, Input::Open(path));
  List list{.name = input.name()};
  std::string first_fault;
  HASHMESH_TRY(ForEachTextLine(input, [&](std::string_view line, uint64_t number) {
    if (line.empty() || line.starts_with('#')) return absl::OkStatus();
    absl::StatusOr<Checksum> checksum = ParseChecksum(line, tag);
    if (checksum.ok() && checksum->path == kStandardInput && path == kStandardInput) {
      checksum = absl::InvalidArgumentError("standard input is the list itself");
    }
    if (checksum.ok()) {
      list.paths.push_back(std::move(checksum->path));
      list.digests.push_back(checksum->digest);
      return absl::OkStatus();
    }
    if (list.malformed++ == 0)
      first_fault = absl::StrCat(" (line ", number, ": ", checksum.status().message(), ")");
    if (warn)
      Complain(absl::StrCat(list.name, ": ", number, ": improperly formatted ", tag, " checksum line"));
    return absl::OkStatus();
  }));
  if (list.paths.empty()) {
    return absl::InvalidArgumentError(list.name + ": no properly formatted checksum lines found" +
                                      first_fault);
  }
  return list;
}

// Counts a file, and returns its verdict, or nothing if it is to go unmentioned.
std::string_view Judge(const FileDigest& digest, const Digest& expected, const SumOptions& options,
                       Tally& tally) {
  if (!digest.ok()) {
    if (options.ignore_missing && absl::IsNotFound(digest.status())) return {};
    Complain(digest.status());
    ++tally.unreadable;
    return "FAILED open or read";
  }
  if (*digest != expected) {
    ++tally.mismatched;
    return "FAILED";
  }
  ++tally.matched;
  return options.quiet ? "" : "OK";
}

void Summarize(const List& list, const Tally& tally, const SumOptions& options) {
  const auto warn = [](size_t count, const char* one, const char* many, const char* fault) {
    if (count != 0) Complain(absl::StrCat("WARNING: ", count, " ", count == 1 ? one : many, " ", fault));
  };
  warn(list.malformed, "line is", "lines are", "improperly formatted");
  warn(tally.unreadable, "listed file", "listed files", "could not be read");
  warn(tally.mismatched, "computed checksum", "computed checksums", "did NOT match");
  if (options.ignore_missing && tally.matched == 0) Complain(list.name + ": no file was verified");
}

absl::StatusOr<bool> CheckList(const Client& client, v1::Algorithm algorithm, const std::string& path,
                               const SumOptions& options) {
  const absl::StatusOr<List> list = ReadList(path, TagOf(algorithm), options.warn);
  if (!list.ok()) {
    Complain(list.status());
    return false;
  }
  Tally tally;
  HASHMESH_TRY(
      HashFiles(client, HashPipeline(algorithm), list->paths, [&](size_t file, const FileDigest& digest) {
        const std::string_view verdict = Judge(digest, list->digests[file], options, tally);
        return verdict.empty() || options.status ? std::string() : FormatVerdict(list->paths[file], verdict);
      }));
  if (!options.status) Summarize(*list, tally, options);
  return tally.matched != 0 && tally.mismatched == 0 && tally.unreadable == 0 &&
         (!options.strict || list->malformed == 0);
}

}  // namespace

absl::StatusOr<bool> Check(const Client& client, const SumOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const v1::Algorithm algorithm, ParseAlgorithm(options.algorithm));
  bool all_passed = true;
  for (const std::string& path : options.files) {
    HASHMESH_ASSIGN_OR_RETURN(const bool passed, CheckList(client, algorithm, path, options));
    all_passed &= passed;
  }
  return all_passed;
}

}  // namespace hashmesh::command
