#include "hashmesh/client.h"

#include "daemon.h"
#include "status_macros.h"
#include "stream_parts.h"

namespace hashmesh {

Client::Client(std::shared_ptr<const Daemon> daemon) : daemon_(std::move(daemon)) {}

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(std::shared_ptr<const Daemon> daemon, Daemon::Connect(options));
  return Client(std::move(daemon));
}

const v1::DescribeResponse& Client::description() const { return daemon_->description(); }

const absl::Status& Client::shared_memory() const { return daemon_->shared_memory(); }

absl::StatusOr<Buffer> Client::CreateBuffer(size_t size_bytes) const { return daemon_->Allocate(size_bytes); }

Stream Client::Open(const Pipeline& pipeline, ResultHandler handler, const StreamOptions& options) const {
  return Stream(std::make_unique<Stream::Parts>(daemon_, pipeline, std::move(handler), options));
}

absl::StatusOr<std::vector<Digest>> Client::Hash(const Pipeline& pipeline,
                                                 std::span<const std::string_view> messages) const {
  std::vector<Digest> digests;
  Stream stream = Open(pipeline, [&](const Results& results) {
    digests.insert(digests.end(), results.digests.begin(), results.digests.end());
    return absl::OkStatus();
  });
  for (const std::string_view message : messages) HASHMESH_RETURN_IF_ERROR(stream.Add(message));
  HASHMESH_RETURN_IF_ERROR(stream.Finish());
  return digests;
}

absl::Status Client::CreateIndex(const std::string& name, const IndexOptions& options) const {
  return daemon_->CreateIndex(name, options);
}

absl::StatusOr<std::vector<v1::IndexInfo>> Client::ListIndexes() const { return daemon_->ListIndexes(); }

absl::Status Client::DropIndex(const std::string& name) const { return daemon_->DropIndex(name); }

}  // namespace hashmesh
