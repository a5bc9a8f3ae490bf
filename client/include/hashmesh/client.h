// The way to one hashmeshd. Start here:
//
//   absl::StatusOr<Client> client = Client::Connect();
//   Stream stream = client->Open(HashPipeline(v1::ALGORITHM_SHA256D), [](const Results& results) {
//     for (const Digest& digest : results.digests) Use(digest);
//     return absl::OkStatus();
//   });
//   for (std::string_view message : messages) {
//     if (!stream.Add(message).ok()) break;
//   }
//   absl::Status status = stream.Finish();
//
// A Client is a handle: its copies share their connections, and any thread may call it. Streams and buffers
// may outlive it. Failures are statuses with gRPC's codes.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hashmesh/buffer.h"
#include "hashmesh/index.h"
#include "hashmesh/pipeline.h"
#include "hashmesh/stream.h"

namespace hashmesh {

// How payloads travel. The results are the same either way.
enum class Transport : uint8_t {
  // Shared memory where the daemon offers it on this host. Buffers too small to repay a region, or past the
  // daemon's quota, go through the socket.
  kAuto,
  kSocket,
  // Shared memory, or an error that says why not.
  kShared,
};

struct ClientOptions {
  // "host:port" or "unix:PATH".
  std::string server = "127.0.0.1:7464";
  Transport transport = Transport::kAuto;
  // How many connections each stream may spread over; no other Client shares them. 0 means one with shared
  // memory, and otherwise four. Each is opened when a stream first needs it.
  size_t connections = 0;
  // How long to wait for the daemon to describe itself, grant a region, or create, list or drop indexes.
  std::chrono::milliseconds timeout{30'000};
};

class Daemon;

class Client {
 public:
  // Fails at once if nothing listens at the address.
  static absl::StatusOr<Client> Connect(const ClientOptions& options = {});

  // What the daemon said of itself at Connect.
  const v1::DescribeResponse& description() const;

  // OK if this client uses shared memory, and otherwise the reason that it does not.
  const absl::Status& shared_memory() const;

  // Makes a zeroed buffer, for data that is kept and sent by any of this client's streams.
  absl::StatusOr<Buffer> CreateBuffer(size_t size_bytes) const;

  // A pipeline that the daemon refuses fails the stream, by Finish at the latest.
  Stream Open(const Pipeline& pipeline, ResultHandler handler, const StreamOptions& options = {}) const;

  // Runs `messages` through a stream of their own, as one group if there are groups, and returns the digests
  // of its results.
  absl::StatusOr<std::vector<Digest>> Hash(const Pipeline& pipeline,
                                           std::span<const std::string_view> messages) const;

  // A name is any text without control characters. One that is taken is ALREADY_EXISTS.
  absl::Status CreateIndex(const std::string& name, const IndexOptions& options = {}) const;
  // In order of their names.
  absl::StatusOr<std::vector<v1::IndexInfo>> ListIndexes() const;
  // Deletes an index for good. Streams that are using it fail with NOT_FOUND.
  absl::Status DropIndex(const std::string& name) const;

  // Of `options`, only `batch_bytes` and `batches_in_flight` apply.
  absl::StatusOr<IndexStream> OpenIndex(const std::string& name, KeyHandler handler,
                                        const StreamOptions& options = {}) const;

  // Runs `keys` through an index stream of their own, and returns their results.
  absl::StatusOr<Applied> Apply(const std::string& name, v1::Operation operation,
                                std::span<const Digest> keys, std::span<const uint64_t> values = {}) const;

 private:
  explicit Client(std::shared_ptr<const Daemon> daemon);

  std::shared_ptr<const Daemon> daemon_;
};

}  // namespace hashmesh
