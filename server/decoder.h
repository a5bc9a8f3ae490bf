// Turns one call's requests into batches, and refuses the bad ones before any work, naming the field at
// fault. One thread at a time may call it.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/support/byte_buffer.h>

#include "device/engine.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "server/limits.h"
#include "server/regions.h"

namespace hashmesh::server {

struct WireRequest;

class Decoder {
 public:
  Decoder(device::Engine& engine, const Regions& regions, const Limits& limits)
      : engine_(engine), regions_(regions), limits_(limits) {}

  absl::StatusOr<device::Batch> Decode(grpc::ByteBuffer& bytes);

  // Whether the input may end here.
  [[nodiscard]] absl::Status CheckEnd() const;

  // Set by the first request.
  [[nodiscard]] const device::Pipeline& pipeline() const { return pipeline_; }

 private:
  absl::Status DecodePipeline(const v1::HashRequest& fields);
  absl::Status DecodePacked(WireRequest& request, device::Batch& batch) const;
  absl::Status DecodeSizes(const v1::Packed& packed, device::Batch& batch) const;
  absl::Status DecodeOutput(const v1::Span& output, device::Batch& batch) const;

  device::Engine& engine_;
  const Regions& regions_;
  const Limits& limits_;
  device::Pipeline pipeline_;
  bool inside_message_ = false;
};

}  // namespace hashmesh::server
