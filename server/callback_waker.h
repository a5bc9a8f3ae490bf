// Keeps one of the threads that run gRPC's callbacks awake, for as long as it lives.
//
// In gRPC 1.51 each of them sleeps for 100 ms whenever it has had no event for a second, and only they read
// the sockets. So a call to an idle daemon could wait that long.
#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <future>

#include "device/host/ticker.h"

namespace hashmesh::server {

class CallbackWaker {
 private:
  void MakeEvent() {
    grpc::ClientContext context;
    const grpc::Slice nothing;
    const grpc::ByteBuffer request(&nothing, 1);
    grpc::ByteBuffer response;
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> failure = done->get_future();
    stub_.UnaryCall(&context, "/", {}, &request, &response,
                    [done](const grpc::Status& /*status*/) { done->set_value(); });
    failure.wait();
  }

  // A channel without credentials connects to nothing, and fails each call at once, on one of those threads.
  grpc::GenericStub stub_{grpc::CreateChannel("", nullptr)};
  device::Ticker ticker_{std::chrono::milliseconds(500), [this] { MakeEvent(); }};
};

}  // namespace hashmesh::server
