#include "result_printer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "console.h"
#include "hex.h"

namespace hashmesh::command {
namespace {

// This much text stays in the CPU's cache until it is written.
constexpr size_t kWriteBytes = size_t{256} << 10;
constexpr size_t kDigestsInAWrite = kWriteBytes / kHexDigestChars;

}  // namespace

absl::Status ResultPrinter::Print(const Results& results) {
  for (size_t i = 0; i < results.message_digests.size(); ++i) {
    text_ += "message ";
    AppendDigest(results.message_digests[i]);
    absl::StrAppend(&text_, " position=", results.first_message + i);
    HASHMESH_TRY(EndLine());
  }
  const bool bare = results.positions.empty() && !style_.groups && !style_.reversed;
  HASHMESH_TRY(bare ? PrintBare(results.digests) : AppendRecords(results));
  for (const uint64_t group : results.mutated_groups) {
    absl::StrAppend(&text_, "mutated group=", group);
    HASHMESH_TRY(EndLine());
  }
  for (const Proof& proof : results.proofs) HASHMESH_TRY(AppendProof(proof));
  return Write();
}

absl::Status ResultPrinter::PrintBare(std::span<const Digest> digests) {
  for (size_t first = 0; first < digests.size(); first += kDigestsInAWrite) {
    HASHMESH_TRY(Write());
    ToHexLines(digests.subspan(first, std::min(kDigestsInAWrite, digests.size() - first)), text_);
  }
  return absl::OkStatus();
}

absl::Status ResultPrinter::AppendRecords(const Results& results) {
  for (size_t i = 0, closed = 0; i < results.digests.size(); ++i) {
    while (closed < results.group_ends.size() && results.group_ends[closed] <= i) ++closed;
    AppendDigest(results.digests[i]);
    if (!results.positions.empty()) absl::StrAppend(&text_, " position=", results.positions[i]);
    if (style_.groups) absl::StrAppend(&text_, " group=", results.first_group + closed);
    HASHMESH_TRY(EndLine());
  }
  return absl::OkStatus();
}

absl::Status ResultPrinter::AppendProof(const Proof& proof) {
  text_ += "proof ";
  AppendDigest(proof.leaf);
  absl::StrAppend(&text_, " position=", proof.position, " group=", proof.group,
                  " leaf_index=", proof.leaf_index, " leaf_count=", proof.leaf_count, " siblings=");
  for (size_t i = 0; i < proof.siblings.size(); ++i) {
    if (i != 0) text_ += ',';
    AppendDigest(proof.siblings[i]);
  }
  return EndLine();
}

void ResultPrinter::AppendDigest(Digest digest) {
  if (style_.reversed) std::ranges::reverse(digest);
  text_ += ToHex(digest);
}

absl::Status ResultPrinter::EndLine() {
  text_ += '\n';
  return text_.size() < kWriteBytes ? absl::OkStatus() : Write();
}

absl::Status ResultPrinter::Write() {
  absl::Status status = command::Print(text_);
  text_.clear();
  return status;
}

}  // namespace hashmesh::command
