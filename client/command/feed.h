// The ways to cut an input into messages and give them to a stream. Each runs on the caller's thread until
// the input ends or something fails, and leaves the stream open. Messages before a fault are still sent.
#pragma once

#include <cstdint>

#include "hashmesh/stream.h"
#include "input.h"

namespace hashmesh::command {

// Each `record_bytes` is a message. A shorter rest is an error.
absl::Status FeedRecords(Input& input, uint64_t record_bytes, Stream& stream);

// Each line is a message: every byte of it but the "\n".
absl::Status FeedLines(Input& input, Stream& stream);

// Each line that is not blank is a message in hex.
absl::Status FeedHexLines(Input& input, Stream& stream);

// Each line that is not blank is a digest in hex, last byte first if `reversed`.
absl::Status FeedHexDigests(Input& input, bool reversed, Stream& stream);

// Sends up to `limit_bytes` as parts of one message, which stays unfinished. Returns how many there were.
absl::StatusOr<uint64_t> FeedParts(Input& input, uint64_t limit_bytes, Stream& stream);
absl::Status EndMessage(Stream& stream);

}  // namespace hashmesh::command
