#include "daemon.h"

#include <grpcpp/channel.h>

#include "common/status.h"
#include "hashmesh/v1/hashmesh.grpc.pb.h"
#include "index_name.h"
#include "region.h"

namespace hashmesh {

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

bool IsBreak(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnknown(status) ||
         absl::IsInternal(status);
}

Daemon::Daemon(std::shared_ptr<Dialer> dialer, Address address, std::shared_ptr<grpc::Channel> channel,
               v1::DescribeResponse description)
    : dialer_(std::move(dialer)),
      address_(std::move(address)),
      description_(std::move(description)),
      shared_memory_(dialer_->options().transport == Transport::kSocket
                         ? absl::FailedPreconditionError("the socket transport was asked for")
                         : ProbeRegions(description_, dialer_->options().timeout)),
      channels_{std::move(channel)} {}

bool Daemon::connected() const {
  return channel(0)->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

std::shared_ptr<grpc::Channel> Daemon::channel(size_t number) const {
  const std::scoped_lock lock(mutex_);
  while (channels_.size() <= number) channels_.push_back(dialer_->OpenChannel(address_));
  return channels_[number];
}

template <class Stub, class Request, class Response>
absl::StatusOr<Response> Daemon::Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                                  Response*),
                                     const Request& request) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + dialer_->options().timeout);
  Authorize(context);
  Response response;
  HASHMESH_TRY(FromGrpc((Stub(channel(0)).*method)(&context, request, &response)));
  return response;
}

absl::Status Daemon::CreateIndex(const std::string& name, const IndexOptions& options) const {
  HASHMESH_TRY(CheckNameIsText(name));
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
  HASHMESH_TRY(CheckNameIsText(name));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<v1::IndexInfo> indexes, ListIndexes());
  for (const v1::IndexInfo& index : indexes) {
    if (index.name() == name) return index;
  }
  // The daemon can tell why it has none, unless one has been created since.
  v1::ApplyRequest nothing;
  nothing.set_index(name);
  nothing.set_operation(v1::OPERATION_FIND);
  HASHMESH_TRY(Ask(&v1::IndexService::Stub::Apply, nothing).status());
  return absl::NotFoundError("there was no index named '" + name + "'");
}

absl::StatusOr<bool> Daemon::HasKey(const std::string& index, const Digest& key) const {
  v1::ApplyRequest request;
  request.set_index(index);
  request.set_operation(v1::OPERATION_FIND);
  request.set_keys(std::string(key.begin(), key.end()));
  HASHMESH_ASSIGN_OR_RETURN(const v1::ApplyResponse response, Ask(&v1::IndexService::Stub::Apply, request));
  return response.found() == "\1";
}

absl::Status Daemon::DropIndex(const std::string& name) const {
  HASHMESH_TRY(CheckNameIsText(name));
  v1::DropIndexRequest request;
  request.set_name(name);
  return Ask(&v1::IndexService::Stub::DropIndex, request).status();
}

}  // namespace hashmesh
