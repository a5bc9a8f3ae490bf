// Hashes files of any kind and size, one after another, each in parts. For one thread. It opens its stream
// only when it is first used.
#pragma once

#include <optional>
#include <string>

#include "hashmesh/client.h"

namespace hashmesh::command {

// A file's digest, or why the file could not be read.
using FileDigest = absl::StatusOr<Digest>;

class FileStreamer {
 public:
  // Both outlive the streamer.
  FileStreamer(const Client& client, const Pipeline& pipeline) : client_(client), pipeline_(pipeline) {}

  // An error returned is the stream's, after which no file can be hashed. The file's own goes into `digest`.
  absl::Status Hash(const std::string& path, FileDigest& digest);

  absl::Status Finish() { return stream_ ? stream_->Finish() : absl::OkStatus(); }

 private:
  const Client& client_;
  const Pipeline& pipeline_;
  Digest latest_{};
  std::optional<Stream> stream_;
};

}  // namespace hashmesh::command
