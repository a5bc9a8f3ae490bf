// What a daemon's calls share. It outlives them, and any thread may use it.
#pragma once

#include <absl/status/status.h>
#include <grpcpp/server_context.h>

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

}  // namespace hashmesh::server
