// What differs between the calls that run streams: how requests become batches, and results responses. Each
// call has one of each, and one thread at a time may call either.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/support/byte_buffer.h>

#include "device/engine.h"
#include "server/limits.h"
#include "server/regions.h"

namespace hashmesh::server {

class Leases;

struct Response {
  grpc::ByteBuffer bytes;
  bool ends_answer;
};

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Takes from the stream's sink until it has a response, which ends its answer or is as large as one may be.
  // If the sink runs out first, it keeps what it took.
  virtual std::optional<Response> Next(device::Stream& stream) = 0;
};

// Refuses bad requests before any work, naming the field at fault.
class Decoder {
 public:
  // All of these outlive it.
  struct Setting {
    device::Engine& engine;
    const Regions& regions;
    const Limits& limits;
    Leases& leases;
    bool unary;  // The request is all of the input, and its answer must fit one response.
  };

  virtual ~Decoder() = default;

  virtual absl::StatusOr<device::Batch> Decode(grpc::ByteBuffer& bytes) = 0;
  // The batch that tells the stages that the input has ended, if they need one. Fails if it may not end here.
  virtual absl::StatusOr<std::optional<device::Batch>> DecodeEnd() = 0;

  // The first request settles these.
  [[nodiscard]] virtual const device::Pipeline& pipeline() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Encoder> NewEncoder() const = 0;

 protected:
  explicit Decoder(const Setting& setting) : setting_(setting) {}

  const Setting setting_;
};

}  // namespace hashmesh::server
