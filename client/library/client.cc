#include "hashmesh/client.h"

#include "common/status.h"
#include "fleet.h"
#include "stream_parts.h"

namespace hashmesh {

Client::Client(std::shared_ptr<Fleet> fleet) : fleet_(std::move(fleet)) {}

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(std::shared_ptr<Fleet> fleet, Fleet::Connect(options));
  return Client(std::move(fleet));
}

const v1::DescribeResponse& Client::description() const { return fleet_->description(); }

absl::Status Client::shared_memory() const { return fleet_->shared_memory(); }

absl::StatusOr<Buffer> Client::CreateBuffer(size_t size_bytes) const { return fleet_->Allocate(size_bytes); }

Stream Client::Open(const Pipeline& pipeline, ResultHandler handler, const StreamOptions& options) const {
  return Stream(std::make_unique<Stream::Parts>(fleet_, pipeline, std::move(handler), options));
}

absl::StatusOr<std::vector<Digest>> Client::Hash(const Pipeline& pipeline,
                                                 std::span<const std::string_view> messages) const {
  std::vector<Digest> digests;
  Stream stream = Open(pipeline, [&](const Results& results) {
    digests.insert(digests.end(), results.digests.begin(), results.digests.end());
    return absl::OkStatus();
  });
  stream.parts_->gatherer.StopTimer();  // No message is waited for.
  for (const std::string_view message : messages) HASHMESH_TRY(stream.Add(message));
  HASHMESH_TRY(stream.Finish());
  return digests;
}

absl::Status Client::CreateIndex(const std::string& name, const IndexOptions& options) const {
  HASHMESH_ASSIGN_OR_RETURN(const Route home, fleet_->Await(Need::kIndex));
  return home.daemon->CreateIndex(name, options);
}

absl::StatusOr<std::vector<v1::IndexInfo>> Client::ListIndexes() const {
  HASHMESH_ASSIGN_OR_RETURN(const Route home, fleet_->Await(Need::kIndex));
  return home.daemon->ListIndexes();
}

absl::Status Client::DropIndex(const std::string& name) const {
  HASHMESH_ASSIGN_OR_RETURN(const Route home, fleet_->Await(Need::kIndex));
  return home.daemon->DropIndex(name);
}

}  // namespace hashmesh
