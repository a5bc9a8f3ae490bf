// A stream of messages into one pipeline, and of its results back. Client::Open makes one.
//
// The stream reads while you write, so you cannot deadlock it: a call that would put too many batches in
// flight waits for the oldest answer, which also bounds its memory. One thread at a time may call it; Cancel
// is the exception. The first failure of the daemon, the connection or the handler ends the stream, and later
// calls return it. Every result handed over before that is right. Only an OK from Finish says that none is
// missing.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hashmesh/buffer.h"

namespace hashmesh {

using Digest = std::array<uint8_t, 32>;

// Some consecutive results of a stream. Its spans are valid until the handler returns.
struct Results {
  // How many results came before these. A pipeline of hash stages gives one for each message, so this is also
  // the position of the message behind `digests[0]`.
  uint64_t first_index = 0;
  std::span<const Digest> digests;
  // How long ago their request was sent.
  std::chrono::nanoseconds round_trip{};
};

// Takes the results in order, one call at a time, on a thread of the stream's or on one that waits inside it.
// A slow handler slows the stream; one that returns an error ends it. It must not throw, nor call its own
// stream.
using ResultHandler = std::function<absl::Status(const Results&)>;

// Messages laid end to end. There is no limit on their number or size: the stream cuts them into requests.
struct Batch {
  std::string_view data;
  // Either one size above 0 for all messages, or each message's size. Send copies `sizes`.
  uint64_t message_size = 0;
  std::span<const uint32_t> sizes;
  // The next message sent or added goes on with this batch's last one.
  bool last_message_continues = false;
};

struct StreamOptions {
  // The most payload in one request, which also holds at most one message for each 32 of these bytes. 0 means
  // 16 MiB in shared memory and 1 MiB through the socket. The daemon's limits may lower it.
  size_t batch_bytes = 0;
  // Requests that are sent and not yet answered. 0 means 8, or 4 for each connection if that is more.
  size_t batches_in_flight = 0;
  // How long a message given to Add may wait for its batch to fill.
  std::chrono::microseconds max_wait{2000};
};

class Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  // Cancels what is unanswered. The handler is not called afterwards.
  ~Stream();

  // Copies a message of any size into a batch, which is sent when it is full or after `max_wait`.
  absl::Status Add(std::string_view message);

  // Like Add, but more of the message follows: further parts, and then Add with the last one.
  absl::Status AddPart(std::string_view part);

  // Lends a buffer of `size_bytes` to fill and Send. Its contents are unspecified. The stream lends the
  // memory again once you have dropped it and its batches are answered.
  absl::StatusOr<Buffer> Borrow(size_t size_bytes);

  // Sends `batch`, whose data lies in `buffer`, with no copy and after all that was added before. Leave those
  // bytes unchanged until they are answered; they may be sent any number of times meanwhile. A malformed
  // batch is INVALID_ARGUMENT, and leaves the stream as it was.
  absl::Status Send(const Buffer& buffer, const Batch& batch);

  // Sends what is gathered, and returns when the handler has had every result so far. The calling thread
  // reads the answers itself, so Send or Add and then Flush is the quickest round trip.
  absl::Status Flush();

  // Flushes and ends the input. Input that ends inside a message is an error.
  absl::Status Finish();

  // Ends the stream with CANCELLED, and wakes a call that waits in it. Any thread may call this.
  void Cancel();

 private:
  friend class Client;
  struct Parts;
  explicit Stream(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace hashmesh
