// A stream of messages into one pipeline, and of its results back. Client::Open makes one.
//
// The stream reads while you write, so you cannot deadlock it: a call that would put too many batches in
// flight waits for the oldest answer, which also bounds its memory. One thread at a time may call it; Cancel
// is the exception. The first failure of the daemon, the connection or the handler ends the stream, and later
// calls return it. Every result handed over before that is right. Only an OK from Finish says that none is
// missing. When its connection breaks or its daemon stops, a stream without groups or links first tries to
// resume; see docs/client.md.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hashmesh/buffer.h"

namespace hashmesh {

using Digest = std::array<uint8_t, 32>;

// That a message's leaf is in its group's tree.
struct Proof {
  uint64_t position = 0;
  uint64_t group = 0;
  // The leaf's rank among its tree's leaves, and their number.
  uint64_t leaf_index = 0;
  uint64_t leaf_count = 0;
  Digest leaf{};
  // From the leaf up. With `mix_in_length`, the last is the number of leaves.
  std::span<const Digest> siblings;
};

// Some consecutive results of a stream. Its spans are valid until the handler returns, and at least one of
// them is not empty. Positions and groups count from the stream's first, which is 0.
struct Results {
  // How many results came before these. A pipeline of hash stages gives one for each message, so there this
  // is the position of the message behind `digests[0]`. One that ends in `merkle` gives a root for each
  // group, so there it is that root's group.
  uint64_t first_index = 0;
  std::span<const Digest> digests;
  // Each digest's message, if the pipeline drops or reorders records and does not end in `merkle`.
  std::span<const uint64_t> positions;

  // How many groups closed before, and for each that closes here, how many of `digests` precede its end.
  uint64_t first_group = 0;
  std::span<const uint32_t> group_ends;

  // These come with their groups' roots or after them. A Bitcoin tree is mutated if two equal siblings let
  // another list of leaves have its root.
  std::span<const uint64_t> mutated_groups;
  std::span<const Proof> proofs;

  // With `emit`: the first stage's digests of the messages from position `first_message` on.
  uint64_t first_message = 0;
  std::span<const Digest> message_digests;

  // How long ago their request was sent.
  std::chrono::nanoseconds round_trip{};
};

// Takes the results in order, one call at a time, on a thread of the stream's or on one that waits inside it.
// A slow handler slows the stream; one that returns an error ends it. It must not throw, nor call its own
// stream.
using ResultHandler = std::function<absl::Status(const Results&)>;

// Before its message is hashed, a link overwrites the 32 bytes at `offset`, in a copy, with the digest of the
// earlier message at position `child`. It needs a pipeline whose first stage is `linked`.
struct Link {
  uint32_t child = 0;
  uint32_t offset = 0;
};

// The links of many messages, in compressed rows.
struct Links {
  // For each message that the batch finishes, how many links it has.
  std::span<const uint32_t> counts;
  // One of each for every link, the first message's first.
  std::span<const uint32_t> children;
  std::span<const uint32_t> offsets;
};

// Messages laid end to end. There is no limit on their number or size: the stream cuts them into requests.
struct Batch {
  std::string_view data;
  // Either one size above 0 for all messages, or each message's size.
  uint64_t message_size = 0;
  std::span<const uint32_t> sizes;
  // The next message sent or added goes on with this batch's last one.
  bool last_message_continues = false;
  // Closes a group after this many of the batch's finished messages. Never decreasing; a repeated value makes
  // an empty group.
  std::span<const uint64_t> group_ends;
  // Leave it empty if no message has a link.
  Links links;
};

struct StreamOptions {
  // The most payload in one request, which also holds at most one message for each 32 of these bytes. 0 means
  // 16 MiB in shared memory and 1 MiB through the socket. The daemon's limits may lower it.
  size_t batch_bytes = 0;
  // Requests that are sent and not yet answered. 0 means 8, or 16 for a stage other than `hash` or an index;
  // or 4 for each connection if that is more. It means fewer if their results take large regions.
  size_t batches_in_flight = 0;
  // How long a message given to Add may wait for its batch to fill.
  std::chrono::microseconds max_wait{2000};
  // Closes a group after every so many messages, in place of EndGroup and Batch::group_ends. 0 is off.
  uint64_t group_size = 0;
  // How much of a message that is given in parts the stream keeps a copy of. A break further into one is
  // ABORTED.
  size_t kept_message_bytes = size_t{64} << 20;
};

class Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  // Cancels what is unanswered. The handler is not called afterwards.
  ~Stream();

  // Copies a message of any size into a batch, which is sent when it is full or after `max_wait`.
  absl::Status Add(std::string_view message);

  // The same, for a message with links. Their offsets count from its start, earlier parts included.
  absl::Status Add(std::string_view message, std::span<const Link> links);

  // Like Add, but more of the message follows: further parts, and then Add with the last one.
  absl::Status AddPart(std::string_view part);

  // Closes a group, which may be empty, after the messages finished so far. It is as cheap as Add, and leaves
  // with the same batch. Only a pipeline with `smallest`, `sort` or `merkle` has groups.
  absl::Status EndGroup();

  // Lends a buffer of `size_bytes` to fill and Send. Its contents are unspecified. The stream lends the
  // memory again once you have dropped it and its batches are answered.
  absl::StatusOr<Buffer> Borrow(size_t size_bytes);

  // Sends `batch`, whose data lies in `buffer`, with no copy and after all that was added before. Leave those
  // bytes unchanged until they are answered; they may be sent any number of times meanwhile. The same
  // goes for sizes and links that lie in `buffer`; other lists are copied. A malformed batch is
  // INVALID_ARGUMENT, and leaves the stream as it was.
  absl::Status Send(const Buffer& buffer, const Batch& batch);

  // Sends what is gathered, and returns when the handler has had every result so far; an open group has
  // none yet. The calling thread reads the answers itself, so Send or Add and then Flush is the quickest
  // round trip.
  absl::Status Flush();

  // Flushes and ends the input, which closes the open group if it holds a message or is the only one. Input
  // that ends inside a message is an error. Like Flush, it returns only once the handler has, even on
  // failure.
  absl::Status Finish();

  // Ends the stream with CANCELLED, and wakes a call that waits in it. Any thread may call this.
  void Cancel();

  // The replay id of the pipeline's first adding `dedup`: the caller's, or else one made up for this stream.
  // Empty if there is no such stage.
  const std::string& replay_id() const;

 private:
  friend class Client;
  struct Parts;
  explicit Stream(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace hashmesh
