// What a client knows of its daemon: the connections, the description, where buffers come from, and its unary
// calls. A client and its streams own it together, and any thread may call it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "hashmesh/client.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace hashmesh {

absl::Status FromGrpc(const grpc::Status& status);

class Daemon {
 public:
  using Channels = std::vector<std::shared_ptr<grpc::Channel>>;

  // Under Transport::kAuto, less than this crosses the socket sooner than a region could be made for it.
  static constexpr size_t kSmallestRegionBytes = size_t{128} << 10;

  static absl::StatusOr<std::shared_ptr<const Daemon>> Connect(const ClientOptions& options);

  const ClientOptions& options() const { return options_; }
  const v1::DescribeResponse& description() const { return description_; }
  const absl::Status& shared_memory() const { return shared_memory_; }

  // Every connection or only one, starting from another one each time so that light streams spread over them.
  Channels TakeTurn(bool only_one) const;

  // Zeroed memory, shared or private as the transport says.
  absl::StatusOr<Buffer> Allocate(size_t size_bytes) const;

  absl::Status CreateIndex(const std::string& name, const IndexOptions& options) const;
  absl::StatusOr<std::vector<v1::IndexInfo>> ListIndexes() const;
  absl::StatusOr<v1::IndexInfo> FindIndex(const std::string& name) const;
  absl::Status DropIndex(const std::string& name) const;

 private:
  // Calls a unary method of a generated stub, within the timeout.
  template <class Stub, class Request, class Response>
  absl::StatusOr<Response> Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                               const Request& request) const;

  ClientOptions options_;
  Channels channels_;
  v1::DescribeResponse description_;
  absl::Status shared_memory_;
  mutable std::atomic<size_t> turns_ = 0;
};

}  // namespace hashmesh
