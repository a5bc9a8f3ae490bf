#include "daemon.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "hashmesh/v1/hashmesh.grpc.pb.h"
#include "index_name.h"
#include "region.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

constexpr size_t kSocketConnections = 4;

std::shared_ptr<grpc::Channel> CreateChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  // Otherwise every channel to one address shares one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A call that gRPC might retry holds on to the requests it has sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::StatusOr<Buffer> AllocatePrivate(size_t size_bytes) {
  struct Block {
    ~Block() { std::free(memory.data); }
    Buffer::Memory memory;
  };
  auto block = std::make_shared<Block>();
  block->memory = {.data = static_cast<char*>(std::calloc(size_bytes, 1)), .size_bytes = size_bytes};
  if (block->memory.data == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("no memory for a buffer of ", size_bytes, " bytes"));
  }
  return Buffer({block, &block->memory});
}

}  // namespace

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

template <class Stub, class Request, class Response>
absl::StatusOr<Response> Daemon::Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                                  Response*),
                                     const Request& request) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + options_.timeout);
  Response response;
  HASHMESH_RETURN_IF_ERROR(FromGrpc((Stub(channels_.front()).*method)(&context, request, &response)));
  return response;
}

absl::StatusOr<std::shared_ptr<const Daemon>> Daemon::Connect(const ClientOptions& options) {
  auto daemon = std::make_shared<Daemon>();
  daemon->options_ = options;
  daemon->channels_.push_back(CreateChannel(options.server));

  const absl::StatusOr<v1::DescribeResponse> described = daemon->Ask(&v1::HashService::Stub::Describe, {});
  if (!described.ok()) return Annotate("cannot reach hashmeshd at " + options.server, described.status());
  daemon->description_ = *described;

  daemon->shared_memory_ = options.transport == Transport::kSocket
                               ? absl::FailedPreconditionError("the socket transport was asked for")
                               : ProbeRegions(daemon->description_, options.timeout);
  const bool shared = daemon->shared_memory_.ok();
  if (!shared && options.transport == Transport::kShared) {
    return Annotate("cannot share memory with hashmeshd at " + options.server, daemon->shared_memory_);
  }

  size_t connections = options.connections;
  if (connections == 0) connections = shared ? 1 : kSocketConnections;
  while (daemon->channels_.size() < connections) daemon->channels_.push_back(CreateChannel(options.server));
  return daemon;
}

Daemon::Channels Daemon::TakeTurn(bool only_one) const {
  Channels channels = channels_;
  const auto first = static_cast<ptrdiff_t>(turns_.fetch_add(1, std::memory_order_relaxed) % channels.size());
  std::ranges::rotate(channels, channels.begin() + first);
  if (only_one) channels.resize(1);
  return channels;
}

absl::StatusOr<Buffer> Daemon::Allocate(size_t size_bytes) const {
  if (size_bytes == 0) return Buffer();
  const bool required = options_.transport == Transport::kShared;
  if (required || (shared_memory_.ok() && size_bytes >= kSmallestRegionBytes)) {
    absl::StatusOr<Buffer> region = CreateRegion(description_, size_bytes, options_.timeout);
    if (region.ok() || required) return region;
  }
  return AllocatePrivate(size_bytes);
}

absl::Status Daemon::CreateIndex(const std::string& name, const IndexOptions& options) const {
  HASHMESH_RETURN_IF_ERROR(CheckNameIsText(name));
  v1::CreateIndexRequest request;
  request.set_name(name);
  request.set_ephemeral(options.ephemeral);
  request.set_keys_only(options.keys_only);
  return Ask(&v1::IndexService::Stub::CreateIndex, request).status();
}

absl::StatusOr<std::vector<v1::IndexInfo>> Daemon::ListIndexes() const {
  HASHMESH_ASSIGN_OR_RETURN(const v1::ListIndexesResponse list,
                            Ask(&v1::IndexService::Stub::ListIndexes, {}));
  return std::vector(list.indexes().begin(), list.indexes().end());
}

absl::StatusOr<v1::IndexInfo> Daemon::FindIndex(const std::string& name) const {
  HASHMESH_RETURN_IF_ERROR(CheckNameIsText(name));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<v1::IndexInfo> indexes, ListIndexes());
  for (const v1::IndexInfo& index : indexes) {
    if (index.name() == name) return index;
  }
  // The daemon can tell why it has none, unless one has been created since.
  v1::ApplyRequest nothing;
  nothing.set_index(name);
  nothing.set_operation(v1::OPERATION_FIND);
  HASHMESH_RETURN_IF_ERROR(Ask(&v1::IndexService::Stub::Apply, nothing).status());
  return absl::NotFoundError("there was no index named '" + name + "'");
}

absl::Status Daemon::DropIndex(const std::string& name) const {
  HASHMESH_RETURN_IF_ERROR(CheckNameIsText(name));
  v1::DropIndexRequest request;
  request.set_name(name);
  return Ask(&v1::IndexService::Stub::DropIndex, request).status();
}

}  // namespace hashmesh
