// IndexService. The two Apply calls take raw bytes, as the Hash calls do. Creating and dropping wait for the
// disk, so they run on gRPC's pool for synchronous calls, where that holds up no stream.
#pragma once

#include "hashmesh/v1/hashmesh.grpc.pb.h"
#include "server/reactors.h"

namespace hashmesh::server {

using RawIndexService = v1::IndexService::WithRawCallbackMethod_Apply<
    v1::IndexService::WithRawCallbackMethod_ApplyStream<v1::IndexService::Service>>;

class IndexService final : public RawIndexService {
 public:
  explicit IndexService(const CallContext& context) : context_(context) {}

  grpc::Status CreateIndex(grpc::ServerContext* call, const v1::CreateIndexRequest* request,
                           v1::CreateIndexResponse* response) override;
  grpc::Status ListIndexes(grpc::ServerContext* call, const v1::ListIndexesRequest* request,
                           v1::ListIndexesResponse* response) override;
  grpc::Status DropIndex(grpc::ServerContext* call, const v1::DropIndexRequest* request,
                         v1::DropIndexResponse* response) override;
  grpc::ServerUnaryReactor* Apply(grpc::CallbackServerContext* call, const grpc::ByteBuffer* request,
                                  grpc::ByteBuffer* response) override;
  StreamReactor* ApplyStream(grpc::CallbackServerContext* call) override;

 private:
  grpc::Status Serve(Method method, const google::protobuf::Message& request,
                     const std::function<absl::Status()>& work);

  const CallContext context_;
};

}  // namespace hashmesh::server
