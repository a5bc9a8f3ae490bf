// HashService. Its calls take raw bytes, so that the daemon can inflate them itself, and copy each payload
// just once.
#pragma once

#include "hashmesh/v1/hashmesh.grpc.pb.h"
#include "server/reactors.h"

namespace hashmesh::server {

using RawHashService =
    v1::HashService::WithRawCallbackMethod_Hash<v1::HashService::WithRawCallbackMethod_HashStream<
        v1::HashService::WithRawCallbackMethod_Describe<v1::HashService::Service>>>;

class HashService final : public RawHashService {
 public:
  HashService(const CallContext& context, const std::string& region_socket, const std::string& instance);

  grpc::ServerUnaryReactor* Hash(grpc::CallbackServerContext* call, const grpc::ByteBuffer* request,
                                 grpc::ByteBuffer* response) override;
  StreamReactor* HashStream(grpc::CallbackServerContext* call) override;
  grpc::ServerUnaryReactor* Describe(grpc::CallbackServerContext* call, const grpc::ByteBuffer* request,
                                     grpc::ByteBuffer* response) override;

 private:
  const CallContext context_;
  const grpc::Slice description_;
};

}  // namespace hashmesh::server
