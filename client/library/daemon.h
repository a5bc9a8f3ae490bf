// One run of one daemon, as a client knows it: its channels, its description, and its unary calls. Any thread
// may call it.
//
// A channel that loses its connection dials again, and may reach another daemon. So only channel 0, on which
// this one described itself, is known to lead to it, and only while it is `connected`.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "dialer.h"

namespace grpc {
class Status;
}  // namespace grpc

namespace hashmesh {

absl::Status FromGrpc(const grpc::Status& status);

// Whether a call that failed so may have lost its connection, or its daemon.
bool IsBreak(const absl::Status& status);

class Daemon {
 public:
  // Waits to learn whether it shares memory.
  Daemon(std::shared_ptr<Dialer> dialer, Address address, std::shared_ptr<grpc::Channel> channel,
         v1::DescribeResponse description);

  const Address& address() const { return address_; }
  const v1::DescribeResponse& description() const { return description_; }
  const std::string& instance() const { return description_.instance(); }
  const absl::Status& shared_memory() const { return shared_memory_; }

  bool connected() const;
  std::shared_ptr<grpc::Channel> channel(size_t number) const;
  void Authorize(grpc::ClientContext& context) const { dialer_->Authorize(context); }

  absl::Status CreateIndex(const std::string& name, const IndexOptions& options) const;
  absl::StatusOr<std::vector<v1::IndexInfo>> ListIndexes() const;
  absl::StatusOr<v1::IndexInfo> FindIndex(const std::string& name) const;
  absl::StatusOr<bool> HasKey(const std::string& index, const Digest& key) const;
  absl::Status DropIndex(const std::string& name) const;

 private:
  // Calls a unary method of a generated stub, within the timeout.
  template <class Stub, class Request, class Response>
  absl::StatusOr<Response> Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                               const Request& request) const;

  const std::shared_ptr<Dialer> dialer_;
  const Address address_;
  const v1::DescribeResponse description_;
  const absl::Status shared_memory_;
  mutable std::mutex mutex_;  // Guards `channels_`.
  mutable std::vector<std::shared_ptr<grpc::Channel>> channels_;
};

// A streaming method, and an example of its responses.
struct Method {
  const char* name;
  const google::protobuf::MessageLite* response;
};

// Is shown a response, whose contents it may swap out.
using TakeResponse = absl::FunctionRef<void(google::protobuf::MessageLite&)>;

// Where a call goes.
struct Route {
  std::shared_ptr<const Daemon> daemon;
  size_t channel = 0;

  // Whether a request may name the buffer's region.
  bool Shares(const Buffer& buffer) const {
    return channel == 0 && buffer.shared() && buffer.instance() == daemon->instance();
  }
  const v1::Limits& limits() const { return daemon->description().limits(); }
  bool operator==(const Route&) const = default;
};

}  // namespace hashmesh
