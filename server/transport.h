// How the daemon sets gRPC up, for speed and for bounded memory.
#pragma once

#include <cstdint>

namespace grpc {
class ServerBuilder;
}

namespace hashmesh::server {

inline constexpr uint32_t kDefaultWindowBytes = uint32_t{2} << 20;

// `window_bytes` is what a client may send to a stream that is not being read.
void ConfigureTransport(grpc::ServerBuilder& builder, uint32_t window_bytes, uint64_t request_bytes);

// Keeps malloc from handing gRPC's buffers back to the kernel after each request, only to fault them in
// again. It affects the whole process.
void KeepMallocPages();

}  // namespace hashmesh::server
