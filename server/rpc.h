// What any RPC that outlives its handler needs, whatever it does: a place among the daemon's open calls,
// which keeps it alive until gRPC is done with it, and a way to hang up that is safe even after that.
#pragma once

#include <absl/status/status.h>
#include <grpcpp/server_context.h>

#include <mutex>

#include "server/method.h"
#include "server/open_calls.h"

namespace hashmesh::device {
class Engine;
}  // namespace hashmesh::device

namespace hashmesh::server {

class Access;
class Catalog;
class Metrics;
class Regions;
class Replays;

// What a daemon's calls share. It outlives them.
struct CallContext {
  device::Engine& engine;
  const Regions& regions;
  Catalog& catalog;
  Replays& replays;
  Metrics& metrics;
  const Limits& limits;
  const Access& access;
  OpenCalls& calls;

  // Whether the daemon takes this call at all.
  [[nodiscard]] absl::Status Admit(const grpc::ServerContextBase& rpc) const;
};

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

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
