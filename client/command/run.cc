#include <optional>

#include "commands.h"
#include "console.h"
#include "feed.h"
#include "hex.h"
#include "progress.h"
#include "status_macros.h"

namespace hashmesh::command {
namespace {

// Their text stays in the CPU's cache until it is written.
constexpr size_t kDigestsInAWrite = 4096;

absl::Status PrintDigests(std::span<const Digest> digests, std::string& lines) {
  for (size_t first = 0; first < digests.size(); first += kDigestsInAWrite) {
    ToHexLines(digests.subspan(first, std::min(kDigestsInAWrite, digests.size() - first)), lines);
    HASHMESH_RETURN_IF_ERROR(Print(lines));
  }
  return absl::OkStatus();
}

absl::Status Feed(const RunOptions& options, Input& input, Stream& stream) {
  if (options.record_bytes != 0) return FeedRecords(input, options.record_bytes, stream);
  return options.hex ? FeedHexLines(input, stream) : FeedLines(input, stream);
}

}  // namespace

absl::Status Run(const ClientOptions& connection, const RunOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const Pipeline pipeline, ParsePipeline(options.pipeline));
  HASHMESH_ASSIGN_OR_RETURN(Input input, Input::Open(options.file));
  HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));

  std::optional<ProgressBar> progress;
  if (ProgressBar::Wanted()) {
    progress.emplace(input.size_bytes());
    input.Observe([&](size_t size_bytes) { progress->Advance(size_bytes); });
  }
  std::string lines;
  Stream stream =
      client.Open(pipeline, [&](const Results& results) { return PrintDigests(results.digests, lines); });
  absl::Status fed = Feed(options, input, stream);
  if (fed.ok()) return stream.Finish();
  // The output then stops just before the bad message, on every run.
  HASHMESH_RETURN_IF_ERROR(stream.Flush());
  return fed;
}

}  // namespace hashmesh::command
