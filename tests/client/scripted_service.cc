#include "tests/client/scripted_service.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

namespace hashmesh {

ScriptedService::ScriptedService(Script script, std::string region_socket)
    : script_(std::move(script)), region_socket_(std::move(region_socket)) {
  int port = 0;
  server_ = grpc::ServerBuilder()
                .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                .SetMaxReceiveMessageSize(kRequestBytes)
                .RegisterService(this)
                .BuildAndStart();
  address_ = "127.0.0.1:" + std::to_string(port);
}

ScriptedService::~ScriptedService() { server_->Shutdown(std::chrono::system_clock::now()); }

v1::HashResponse ScriptedService::Answer(size_t count, bool more) {
  v1::HashResponse response;
  response.set_count(count);
  response.set_digests(std::string(count * 32, '\0'));
  response.set_more(more);
  return response;
}

grpc::Status ScriptedService::Describe(grpc::ServerContext* /*context*/,
                                       const v1::DescribeRequest* /*request*/,
                                       v1::DescribeResponse* response) {
  response->set_instance("scripted");
  response->set_region_socket(region_socket_);
  response->mutable_limits()->set_request_bytes(kRequestBytes);
  response->mutable_limits()->set_batch_messages(1000);
  return grpc::Status::OK;
}

grpc::Status ScriptedService::HashStream(grpc::ServerContext* context, Call* call) {
  return script_(context->peer(), *call);
}

}  // namespace hashmesh
