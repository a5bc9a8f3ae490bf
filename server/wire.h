// Reads any request off the wire. A payload is copied once, from gRPC's slices into memory that nodes
// read. Every other field goes to the generated parser.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/support/byte_buffer.h>

#include <vector>

#include "device/engine.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "server/limits.h"

namespace hashmesh::server {

struct WireRequest {
  v1::HashRequest fields;       // Without `messages`, `texts` and `packed.data`.
  device::Buffer payload;       // Theirs, end to end.
  std::vector<uint32_t> sizes;  // Of `messages` or `texts`.
  bool has_messages = false;
  bool has_texts = false;
  bool has_packed_data = false;
};

// Refuses bytes that are no HashRequest, a field that this version does not know, a list past its limit, text
// that is not UTF-8, and two forms at once.
absl::Status ReadRequest(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits,
                         WireRequest& request);

// Likewise. `keys` gets that field, and `fields` the others.
absl::Status ReadRequest(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits,
                         v1::ApplyRequest& fields, device::Buffer& keys);

// Likewise for a request without a payload, which it also unpacks.
absl::Status ParseRequest(grpc::ByteBuffer& bytes, const Limits& limits, google::protobuf::Message& fields);

}  // namespace hashmesh::server
