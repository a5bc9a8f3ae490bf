#include <optional>

#include "commands.h"
#include "common/status.h"
#include "feed.h"
#include "progress.h"
#include "result_printer.h"

namespace hashmesh::command {
namespace {

absl::Status CheckFlags(const RunOptions& options, const Pipeline& pipeline, const PipelineShape& shape) {
  if (options.group_size != 0 && !shape.has_groups) {
    return absl::InvalidArgumentError("--group-size needs a pipeline with smallest, sort or merkle");
  }
  if (!shape.takes_digests) return absl::OkStatus();
  if (options.lines || (options.record_bytes != 0 && options.record_bytes != sizeof(Digest))) {
    return absl::InvalidArgumentError(
        "this pipeline reads digests, by --hex or --record-size 32; to hash the messages first, start it "
        "with an algorithm, or with merkle leaves=data");
  }
  const bool bitcoin = pipeline.back().merkle().scheme() == v1::MerkleStage::SCHEME_BITCOIN;
  if (bitcoin && options.record_bytes == 0 && !options.hex_order) {
    return absl::InvalidArgumentError(
        "which way round are these txids? Give --hex-order explorer if they are from a block explorer or "
        "bitcoin-cli, which reverse their bytes, or --hex-order internal if they are as sha256d gives them");
  }
  return absl::OkStatus();
}

bool Reversed(const RunOptions& options) { return options.hex_order == HexOrder::kExplorer; }

absl::Status Feed(const RunOptions& options, const PipelineShape& shape, Input& input, Stream& stream) {
  if (options.record_bytes != 0) return FeedRecords(input, options.record_bytes, stream);
  if (shape.takes_digests) return FeedHexDigests(input, Reversed(options), stream);
  return options.hex ? FeedHexLines(input, stream) : FeedLines(input, stream);
}

}  // namespace

absl::Status Run(const Client& client, const RunOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const Pipeline pipeline, ParsePipeline(options.pipeline));
  const PipelineShape shape = ShapeOf(pipeline);
  HASHMESH_TRY(CheckFlags(options, pipeline, shape));
  HASHMESH_ASSIGN_OR_RETURN(Input input, Input::Open(options.file));

  std::optional<ProgressBar> progress;
  if (ProgressBar::Wanted()) {
    progress.emplace(input.size_bytes());
    input.Observe([&](size_t size_bytes) { progress->Advance(size_bytes); });
  }
  Output output;
  const ResultStyle style{.groups = options.group_size != 0, .reversed = Reversed(options)};
  Stream stream =
      client.Open(pipeline, [&](const Results& results) { return PrintResults(results, style, output); },
                  {.group_size = options.group_size});
  absl::Status fed = Feed(options, shape, input, stream);
  // The output stops just before a bad message, on every run. Its group stays open, and gives nothing.
  const absl::Status answered = fed.ok() ? stream.Finish() : stream.Flush();
  HASHMESH_TRY(output.Flush());
  return answered.ok() ? fed : answered;
}

}  // namespace hashmesh::command
