// Talks to the test's daemon as an outside client would: with the generated stub alone.
#pragma once

#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>

#include "hashmesh/v1/hashmesh.grpc.pb.h"
#include "tests/server/region.h"
#include "tests/support/test_daemon.h"

namespace hashmesh::test {

struct OpenCall {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::HashRequest, v1::HashResponse>> stream;

  // The digests of the next answer, or nothing if the call has ended.
  [[nodiscard]] std::optional<std::string> ReadAnswer() const;
};

struct Exchange {
  std::vector<std::string> answers;
  grpc::Status status;
};

class RpcTest : public DaemonTest {
 protected:
  // Each has a connection of its own.
  [[nodiscard]] std::shared_ptr<grpc::Channel> Connect(const std::string& target = "") const;
  [[nodiscard]] std::unique_ptr<v1::HashService::Stub> NewStub() const {
    return v1::HashService::NewStub(Connect());
  }
  static std::unique_ptr<OpenCall> Open(v1::HashService::Stub& stub);

  grpc::Status Unary(const v1::HashRequest& request, v1::HashResponse& response) const;
  [[nodiscard]] Exchange Stream(const std::vector<v1::HashRequest>& requests) const;
  [[nodiscard]] v1::DescribeResponse Describe() const;
  [[nodiscard]] Region Ask(uint64_t size) const { return Region::Ask(Describe().region_socket(), size); }

  [[nodiscard]] bool ComesToRest() const {
    return Eventually([&] { return HoldsNothing(stats()); });
  }
};

// Of this process, and so of the daemon and its clients together.
size_t ResidentBytes();

// From protobuf's text format.
v1::HashRequest Parse(const std::string& text);
// sha256d over messages of `size` bytes.
v1::HashRequest PackedRequest(const std::string& bytes, size_t size = 64);

inline const std::string kSha256dStage = "pipeline { hash { algorithm: ALGORITHM_SHA256D } } ";

MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << "code " << arg.error_code() << ": " << arg.error_message();
  return arg.error_code() == code && arg.error_message().find(text) != std::string::npos;
}

}  // namespace hashmesh::test
