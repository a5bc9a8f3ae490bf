// Turns what leaves a sink into responses. The digests are not copied: gRPC sends them from where the nodes
// wrote them. One thread at a time may call it.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <optional>
#include <vector>

#include "device/stream.h"

namespace hashmesh::server {

struct Response {
  grpc::ByteBuffer bytes;
  bool ends_answer;
};

class Encoder {
 public:
  // Takes from the stream's sink until it has a response, which ends its answer or is as large as one may be.
  // If the sink runs out first, it keeps what it took.
  std::optional<Response> Next(device::Stream& stream);

 private:
  Response Build(bool ends_answer);

  std::optional<device::Batch> batch_;  // Taken, and not all in `digests_` yet.
  std::vector<device::Buffer> digests_;
  uint64_t count_ = 0;
};

}  // namespace hashmesh::server
