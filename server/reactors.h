// A reactor for each shape of RPC that runs a stream.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/rpc.h"

namespace hashmesh::server {

using StreamReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

StreamReactor* StartStreamCall(const CallContext& context, Method method, grpc::CallbackServerContext& rpc);
grpc::ServerUnaryReactor* StartUnaryCall(const CallContext& context, Method method,
                                         grpc::CallbackServerContext& rpc, const grpc::ByteBuffer& request,
                                         grpc::ByteBuffer& response);

}  // namespace hashmesh::server
