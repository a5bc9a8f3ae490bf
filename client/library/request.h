// Turns a batch into the bytes of a HashRequest, without copying its payload.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <span>

#include "ledger.h"
#include "sidecar.h"

namespace hashmesh {

// The result keeps a private `buffer` alive for as long as gRPC reads it; a shared one is only named. The
// group ends are those of `due`.
grpc::ByteBuffer EncodeRequest(std::span<const v1::Stage> pipeline, const Buffer& buffer, const Batch& batch,
                               const Due& due, const Sidecar& sidecar);

}  // namespace hashmesh
