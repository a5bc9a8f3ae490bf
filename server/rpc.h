// What any RPC that outlives its handler needs, whatever it does: a place among the daemon's open calls,
// which keeps it alive until gRPC is done with it, and a way to hang up that is safe even after that.
#pragma once

#include <mutex>

#include "server/call_context.h"
#include "server/method.h"

namespace hashmesh::server {

class Rpc : public OpenCalls::Member {
 protected:
  Rpc(const CallContext& context, Method method, grpc::CallbackServerContext& rpc)
      : context_(context), method_(method), rpc_(rpc) {}

  // Comes first, and says whether the call is admitted. `Close` must follow either way.
  absl::Status Open(std::shared_ptr<Rpc> self);
  // Ends the RPC without waiting for the client. Any thread may call it, even after `Close`.
  void HangUp();
  // For the reactor's `OnDone`. It may destroy this object.
  void Close();

  const CallContext& context_;
  const Method method_;
  grpc::CallbackServerContext& rpc_;  // Valid until `Close`.

 private:
  OpenCalls::Entry entry_;
  std::recursive_mutex mutex_;  // gRPC may call `OnDone` from within `TryCancel`.
  bool closed_ = false;
};

}  // namespace hashmesh::server
