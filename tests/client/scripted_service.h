// A HashService on loopback that hashes nothing. A test scripts its calls, to see what a client sends and how
// it takes answers that no real daemon gives. The script runs on gRPC's threads, once for each call.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "hashmesh/v1/hashmesh.grpc.pb.h"

namespace hashmesh {

class ScriptedService final : private v1::HashService::Service {
 public:
  using Call = grpc::ServerReaderWriter<v1::HashResponse, v1::HashRequest>;
  // `peer` tells connections apart.
  using Script = std::function<grpc::Status(const std::string& peer, Call& call)>;

  static constexpr size_t kRequestBytes = size_t{4} << 20;

  explicit ScriptedService(Script script, std::string region_socket = "");
  ~ScriptedService() override;

  const std::string& address() const { return address_; }

  // `count` digests of zeros.
  static v1::HashResponse Answer(size_t count, bool more = false);

 private:
  grpc::Status Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                        v1::DescribeResponse* response) override;
  grpc::Status HashStream(grpc::ServerContext* context, Call* call) override;

  const Script script_;
  const std::string region_socket_;
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace hashmesh
