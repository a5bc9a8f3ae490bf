// Turns one call's requests into batches, and refuses the bad ones before any work, naming the field at
// fault. One thread at a time may call it.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/support/byte_buffer.h>

#include "device/engine.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "server/groups.h"
#include "server/limits.h"
#include "server/regions.h"

namespace hashmesh::server {

struct WireRequest;

class Decoder {
 public:
  // A `unary` call's request is all of its input, and its answer must fit one response.
  Decoder(device::Engine& engine, const Regions& regions, const Limits& limits, bool unary)
      : engine_(engine), regions_(regions), limits_(limits), unary_(unary) {}

  absl::StatusOr<device::Batch> Decode(grpc::ByteBuffer& bytes);

  // The batch that tells the stages that the input has ended, if they need one. Fails if it may not end here.
  absl::StatusOr<std::optional<device::Batch>> DecodeEnd();

  // Set by the first request.
  [[nodiscard]] const device::Pipeline& pipeline() const { return pipeline_; }

 private:
  [[nodiscard]] absl::Status CheckEnd() const;
  absl::Status DecodePipeline(const v1::HashRequest& fields);
  absl::Status DecodeMessages(WireRequest& request, device::Batch& batch);
  absl::Status DecodePacked(WireRequest& request, device::Batch& batch) const;
  absl::Status DecodeSizes(const v1::Packed& packed, device::Batch& batch) const;
  absl::Status DecodeOutputs(const v1::HashRequest& fields, uint64_t most_results,
                             device::Batch& batch) const;

  device::Engine& engine_;
  const Regions& regions_;
  const Limits& limits_;
  const bool unary_;
  device::Pipeline pipeline_;
  Shape shape_;
  Groups groups_;
  bool inside_message_ = false;
};

}  // namespace hashmesh::server
