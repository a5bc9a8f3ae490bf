// Turns a batch into the bytes of a HashRequest, without copying its payload.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <span>

#include "hashmesh/pipeline.h"
#include "hashmesh/stream.h"

namespace hashmesh {

// The size of the region that takes a batch's digests, at its start, and then its sizes.
size_t SidecarBytes(const Batch& batch);

// The result keeps a private `buffer` alive for as long as gRPC reads it; a shared one is only named. Sizes
// and digests travel in `sidecar` if that is shared, and otherwise through the socket.
grpc::ByteBuffer EncodeRequest(std::span<const v1::Stage> pipeline, const Buffer& buffer, const Batch& batch,
                               const Buffer& sidecar);

}  // namespace hashmesh
