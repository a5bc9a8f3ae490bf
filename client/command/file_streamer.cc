#include "file_streamer.h"

#include "common/status.h"
#include "feed.h"

namespace hashmesh::command {
namespace {

// Enough to read one part while the daemon hashes others. Each costs a region, in each of many streamers.
constexpr size_t kPartsInFlight = 4;
constexpr int kReadings = 10;

}  // namespace

FileStreamer::FileStreamer(const Client& client, const Pipeline& pipeline, bool regular)
    : client_(client), pipeline_(pipeline), options_{.batches_in_flight = kPartsInFlight} {
  if (regular) options_.kept_message_bytes = 0;
}

absl::Status FileStreamer::Hash(const std::string& path, FileDigest& digest) {
  for (int reading = 1;; ++reading) {
    absl::StatusOr<Input> input = Input::Open(path);
    if (!input.ok()) {
      digest = input.status();
      return absl::OkStatus();
    }
    absl::Status status = HashOnce(*input, digest);
    if (!absl::IsAborted(status) || path == kStandardInput || !input->size_bytes() || reading == kReadings)
      return status;
    stream_.reset();
  }
}

absl::Status FileStreamer::HashOnce(Input& input, FileDigest& digest) {
  if (!stream_) {
    const auto keep = [this](const Results& results) {
      latest_ = results.digests.back();
      return absl::OkStatus();
    };
    stream_ = client_.Open(pipeline_, keep, options_);
  }
  // A message that could not be read is ended too, so that the next file starts a new one.
  const absl::Status fed = FeedParts(input, UINT64_MAX, *stream_).status();
  HASHMESH_TRY(EndMessage(*stream_));
  HASHMESH_TRY(stream_->Flush());
  digest = fed.ok() ? FileDigest(latest_) : FileDigest(fed);
  return absl::OkStatus();
}

}  // namespace hashmesh::command
