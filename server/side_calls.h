// The limits of the calls that take no seat, so that they work on a full daemon: health checks, and the calls
// that manage indexes.
#pragma once

#include <algorithm>

#include "common/status.h"
#include "server/limits.h"

namespace hashmesh::server {

// Of each kind.
inline constexpr uint32_t kMostSideCalls = 1024;

// gRPC shows the daemon no unary call until its request is there, so only HTTP/2 can bound the silent ones.
// A client holds back the calls past this. The spare ones are for side calls, and for being refused a seat.
constexpr uint32_t CallsPerConnection(const Limits& limits) { return limits.streams + 256; }

// Fails once a side call has waited too long for its request.
inline absl::Status CheckSilence(uint32_t seconds, const Limits& limits) {
  const uint32_t most = std::min(uint32_t{5}, limits.idle_seconds);
  return seconds <= most ? absl::OkStatus() : Exhausted("the client sent no request for ", most, " s");
}

}  // namespace hashmesh::server
