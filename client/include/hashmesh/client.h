// The way to a hashmeshd, or to several behind one name. Start here:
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
  // Shared memory where there is one daemon, and it offers that on this host. Buffers too small to repay a
  // region, or past the daemon's quota, go through the socket.
  kAuto,
  kSocket,
  // Shared memory, or an error that says why not.
  kShared,
};

// Setting any of these turns TLS on. The files are PEM, and are read again for each new connection. A `unix:`
// address has no TLS.
struct TlsOptions {
  bool enabled = false;
  // The authorities that may sign the daemon's certificate. By default, the system's.
  std::string ca_file;
  // The client's own certificate and key, for a daemon that asks for them.
  std::string cert_file;
  std::string key_file;
  // The name that the daemon's certificate must hold. By default, the host in `server`.
  std::string server_name;
};

struct ClientOptions {
  // "HOST:PORT", several of those joined by commas, or "unix:PATH". Each address of a host may be a daemon.
  std::string server = "127.0.0.1:7464";
  Transport transport = Transport::kAuto;
  // How many connections a stream may spread over when it has no shared memory; no other Client shares them.
  // 0 means one for each daemon, but at least 4 and at most 16.
  size_t connections = 0;
  // How long to wait for the daemon to describe itself, grant a region, or create, list or drop indexes.
  std::chrono::milliseconds timeout{30'000};
  // How long a stream tries to resume, from the first break since an answer. 0 is not at all.
  std::chrono::milliseconds retry_for{30'000};
  // A connection with open calls is pinged after so long a silence, and is broken after as long again. The
  // daemon refuses pings under 10 s apart.
  std::chrono::milliseconds keepalive{15'000};
  // How often a client that is in use looks `server` up again, to find new daemons.
  std::chrono::milliseconds refresh{5'000};

  TlsOptions tls;
  // A bearer token, or a file whose first token is read for each call.
  std::string token;
  std::string token_file;
  // Lets the token go beyond loopback without TLS, where anyone on the way can read it.
  bool insecure = false;
};

class Fleet;

class Client {
 public:
  // Fails at once if nothing listens at the address.
  static absl::StatusOr<Client> Connect(const ClientOptions& options = {});

  // What the first daemon said of itself at Connect.
  const v1::DescribeResponse& description() const;

  // OK if this client uses shared memory, and otherwise the reason that it does not.
  absl::Status shared_memory() const;

  // Makes a zeroed buffer, for data that is kept and sent by any of this client's streams.
  absl::StatusOr<Buffer> CreateBuffer(size_t size_bytes) const;

  // A pipeline that the daemon refuses fails the stream, by Finish at the latest.
  Stream Open(const Pipeline& pipeline, ResultHandler handler, const StreamOptions& options = {}) const;

  // Runs `messages` through a stream of their own, as one group if there are groups, and returns the digests
  // of its results.
  absl::StatusOr<std::vector<Digest>> Hash(const Pipeline& pipeline,
                                           std::span<const std::string_view> messages) const;

  // An index lives in one daemon, so whatever uses one is FAILED_PRECONDITION if `server` stands for several.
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
  explicit Client(std::shared_ptr<Fleet> fleet);

  std::shared_ptr<Fleet> fleet_;
};

}  // namespace hashmesh
