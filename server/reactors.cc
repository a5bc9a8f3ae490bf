#include "server/reactors.h"

#include "server/call.h"

namespace hashmesh::server {
namespace {

template <class Reactor>
class ReactingCall : public Call, public Reactor {
 public:
  ReactingCall(const CallContext& context, Method method, grpc::CallbackServerContext& rpc)
      : Call(context, method, rpc) {}

  Reactor* Start() {
    Begin();
    return this;
  }

 private:
  void End(grpc::Status status) final { Reactor::Finish(std::move(status)); }
  void OnCancel() final { OnBroken(); }
  void OnDone() final { OnGone(); }
};

class StreamCall : public ReactingCall<StreamReactor> {
 public:
  using ReactingCall::ReactingCall;

 private:
  void Read() override { StartRead(&request_); }

  void Write(grpc::ByteBuffer& response) override {
    response_.Swap(&response);
    StartWrite(&response_);
  }

  void OnReadDone(bool ok) override {
    // A read also fails when the call breaks, perhaps before `OnCancel`. That must not close the open group.
    if (!ok && rpc_.IsCancelled()) OnBroken();
    ok ? OnRequest(request_) : OnEndOfInput();
  }

  void OnWriteDone(bool ok) override {
    response_.Clear();
    if (!ok) OnBroken();
    OnWritten();
  }

  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

// A stream of one request, whose one response leaves with the status.
class UnaryCall : public ReactingCall<grpc::ServerUnaryReactor> {
 public:
  UnaryCall(const CallContext& context, Method method, grpc::CallbackServerContext& rpc,
            const grpc::ByteBuffer& request, grpc::ByteBuffer& response)
      : ReactingCall(context, method, rpc), request_(request), response_(response) {}

 private:
  void Read() override { std::exchange(request_read_, true) ? OnEndOfInput() : OnRequest(request_); }

  void Write(grpc::ByteBuffer& response) override {
    response_.Swap(&response);
    OnWritten();
  }

  grpc::ByteBuffer request_;
  grpc::ByteBuffer& response_;
  bool request_read_ = false;
};

}  // namespace

StreamReactor* StartStreamCall(const CallContext& context, Method method, grpc::CallbackServerContext& rpc) {
  return std::make_shared<StreamCall>(context, method, rpc)->Start();
}

grpc::ServerUnaryReactor* StartUnaryCall(const CallContext& context, Method method,
                                         grpc::CallbackServerContext& rpc, const grpc::ByteBuffer& request,
                                         grpc::ByteBuffer& response) {
  return std::make_shared<UnaryCall>(context, method, rpc, request, response)->Start();
}

}  // namespace hashmesh::server
