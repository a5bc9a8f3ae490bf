// The first step for any request. gRPC would inflate a compressed one whole before it looked at the size, so
// the daemon takes them as they came.
#pragma once

#include <absl/status/status.h>
#include <grpcpp/support/byte_buffer.h>

#include "server/limits.h"

namespace hashmesh::server {

// Inflates the request if it is compressed. Fails as soon as it is over `Limits::request_bytes`.
absl::Status Unpack(grpc::ByteBuffer& request, const Limits& limits);

}  // namespace hashmesh::server
