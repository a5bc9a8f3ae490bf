// What a client knows of its daemon: the connections, the description, and where buffers come from. A client
// and its streams own it together, and any thread may call it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "hashmesh/client.h"

namespace grpc {
class Channel;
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

  const v1::DescribeResponse& description() const { return description_; }
  const absl::Status& shared_memory() const { return shared_memory_; }

  // Every connection, starting from another one each time so that light streams spread over them.
  Channels TakeTurn() const;

  // Zeroed memory, shared or private as the transport says.
  absl::StatusOr<Buffer> Allocate(size_t size_bytes) const;

 private:
  ClientOptions options_;
  Channels channels_;
  v1::DescribeResponse description_;
  absl::Status shared_memory_;
  mutable std::atomic<size_t> turns_ = 0;
};

}  // namespace hashmesh
