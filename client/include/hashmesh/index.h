// A stream of keys into one index, and of a result for each back. Client::OpenIndex makes one.
//
// Operations take effect in the order sent, as if one key at a time. It waits, fails and ends as a Stream
// does: one thread at a time may call it, but for Cancel; the first failure ends it; and only an OK from
// Finish says that no result is missing. After a failure, an unanswered operation may or may not have taken
// effect.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hashmesh/stream.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh {

struct IndexOptions {
  // It is not written to disk, and ends with the daemon.
  bool ephemeral = false;
  // A set rather than a map: it takes no values and gives none.
  bool keys_only = false;
};

// There is no limit on the number of keys: the stream cuts them into requests.
struct KeyBatch {
  v1::Operation operation = v1::OPERATION_UNSPECIFIED;
  // 32 bytes each, end to end.
  std::string_view keys;
  // One for each key, to insert into a map or to update, and otherwise none. Send copies them.
  std::span<const uint64_t> values;
};

// The results of some consecutive keys of one batch. Its spans are valid until the handler returns.
struct KeyResults {
  // How many keys of the stream came before these.
  uint64_t first_index = 0;
  v1::Operation operation = v1::OPERATION_UNSPECIFIED;
  std::span<const Digest> keys;
  // 1 if the key was in the index just before its turn, else 0. So an insert added the keys with 0, and an
  // update or a removal changed those with 1.
  std::span<const uint8_t> found;
  // From a find in a map: each key's value, or 0 if it was not found.
  std::span<const uint64_t> values;
};

// The same, for all the keys of Client::Apply.
struct Applied {
  std::vector<uint8_t> found;
  std::vector<uint64_t> values;
};

// Called as a ResultHandler is.
using KeyHandler = std::function<absl::Status(const KeyResults&)>;

class IndexStream {
 public:
  IndexStream(IndexStream&&) noexcept;
  IndexStream& operator=(IndexStream&&) noexcept;
  // Cancels what is unanswered. The handler is not called afterwards.
  ~IndexStream();

  bool keys_only() const;

  // Sends `batch`, whose keys lie in `buffer`, with no copy of them. Leave them unchanged until they are
  // answered. A malformed batch is INVALID_ARGUMENT, and leaves the stream as it was.
  absl::Status Send(const Buffer& buffer, const KeyBatch& batch);
  // The same for keys that lie anywhere, which it copies.
  absl::Status Add(v1::Operation operation, std::span<const Digest> keys,
                   std::span<const uint64_t> values = {});

  // As in Stream.
  absl::StatusOr<Buffer> Borrow(size_t size_bytes);
  absl::Status Flush();
  absl::Status Finish();
  void Cancel();

 private:
  friend class Client;
  class Parts;
  explicit IndexStream(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace hashmesh
