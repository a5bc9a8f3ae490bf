#include "tests/server/rpc_fixture.h"

#include <google/protobuf/text_format.h>

#include <fstream>

namespace hashmesh::test {

std::optional<std::string> OpenCall::ReadAnswer() const {
  std::string digests;
  for (v1::HashResponse response; stream->Read(&response);) {
    if (!response.digests().empty()) {
      EXPECT_EQ(response.digests().size(), response.count() * 32);
    }
    digests += response.digests();
    if (!response.more()) return digests;
  }
  return std::nullopt;
}

std::shared_ptr<grpc::Channel> RpcTest::Connect(const std::string& target) const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or a client that does not read would still take in, and hold, ever more of its answers.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return grpc::CreateCustomChannel(target.empty() ? address() : target, grpc::InsecureChannelCredentials(),
                                   arguments);
}

std::unique_ptr<OpenCall> RpcTest::Open(v1::HashService::Stub& stub) {
  auto call = std::make_unique<OpenCall>();
  call->stream = stub.HashStream(&call->context);
  return call;
}

grpc::Status RpcTest::Unary(const v1::HashRequest& request, v1::HashResponse& response) const {
  grpc::ClientContext context;
  return NewStub()->Hash(&context, request, &response);
}

Exchange RpcTest::Stream(const std::vector<v1::HashRequest>& requests) const {
  const auto stub = NewStub();
  const auto call = Open(*stub);
  std::thread writer([&] {
    for (const v1::HashRequest& request : requests) call->stream->Write(request);
    call->stream->WritesDone();
  });
  Exchange exchange;
  while (auto answer = call->ReadAnswer()) exchange.answers.push_back(*std::move(answer));
  writer.join();
  exchange.status = call->stream->Finish();
  return exchange;
}

v1::DescribeResponse RpcTest::Describe() const {
  grpc::ClientContext context;
  v1::DescribeResponse description;
  EXPECT_TRUE(NewStub()->Describe(&context, {}, &description).ok());
  return description;
}

size_t ResidentBytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

v1::HashRequest Parse(const std::string& text) {
  v1::HashRequest request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return request;
}

v1::HashRequest PackedRequest(const std::string& bytes, size_t size) {
  v1::HashRequest request = Parse(kSha256dStage);
  request.mutable_packed()->set_data(bytes);
  request.mutable_packed()->set_message_size(size);
  return request;
}

}  // namespace hashmesh::test
