#include "bench/drivers/socket_load.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "hashmesh/v1/hashmesh.pb.h"
#include "server/transport.h"

namespace hashmesh::bench {
namespace {

// Parsing copies a response, which would take cores from the server under test.
constexpr uint64_t kResponsesForEachParsed = 64;

grpc::Slice SerializeRequest(const Messages& messages) {
  v1::HashRequest request;
  request.add_pipeline()->mutable_hash()->set_algorithm(v1::ALGORITHM_SHA256D);
  request.mutable_packed()->set_data(std::string(messages.bytes()));
  request.mutable_packed()->set_message_size(messages.one_size());
  return {request.SerializeAsString()};
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Otherwise all the channels share a connection.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

void CheckResponse(grpc::ByteBuffer& bytes, uint64_t index, std::span<const Digest> expected) {
  if (bytes.Length() < expected.size_bytes()) Fail("a response is too short");
  if (index % kResponsesForEachParsed != 0) return;
  v1::HashResponse response;
  grpc::ProtoBufferReader reader(&bytes);
  if (!response.ParseFromZeroCopyStream(&reader) || response.digests().size() != expected.size_bytes()) {
    Fail("a response is malformed");
  }
  CheckAll(expected, response.digests().data());
}

// Keeps one write and one read pending until the meter stops. Each operation's tag is its buffer.
void LoadOneConnection(const std::string& address, const grpc::Slice& serialized,
                       std::span<const Digest> expected, Meter& meter) {
  grpc::ByteBuffer request(&serialized, 1);
  grpc::ByteBuffer response;
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  context.set_initial_metadata_corked(true);  // So that starting the call has no event.
  grpc::GenericStub stub(Connect(address));
  const auto call = stub.PrepareCall(&context, "/hashmesh.v1.HashService/HashStream", &queue);
  call->StartCall(nullptr);
  call->Write(request, &request);
  call->Read(&response, &response);

  void* tag = nullptr;
  bool ok = false;
  uint64_t responses = 0;
  bool stopped = false;
  for (int pending = 2; pending != 0 && queue.Next(&tag, &ok);) {
    if (!meter.running() && !std::exchange(stopped, true)) context.TryCancel();
    if (!ok || stopped) {
      --pending;
    } else if (tag == &request) {
      call->Write(request, &request);
    } else {
      CheckResponse(response, responses++, expected);
      meter.Count(expected.size());
      response.Clear();
      call->Read(&response, &response);
    }
  }

  grpc::Status status;
  call->Finish(&status, &status);
  queue.Next(&tag, &ok);
  if (!stopped) Fail("the server ended a stream: " + status.error_message());
}

}  // namespace

Figure TimeSocketLoad(const Settings& settings, const std::string& address, const Workload& workload,
                      size_t connections) {
  server::TuneProcessForGrpc();
  const grpc::Slice request = SerializeRequest(workload.messages);
  return TimeLoad(settings, connections, workload.message_work(), [&](size_t /*connection*/, Meter& meter) {
    LoadOneConnection(address, request, workload.expected.span(), meter);
  });
}

}  // namespace hashmesh::bench
