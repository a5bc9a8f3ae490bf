// Turns one call's ApplyRequests into batches for an index stage.
#pragma once

#include "hashmesh/v1/hashmesh.pb.h"
#include "server/codec.h"

namespace hashmesh::server {

class ApplyDecoder final : public Decoder {
 public:
  explicit ApplyDecoder(const Setting& setting) : Decoder(setting) {}

  absl::StatusOr<device::Batch> Decode(grpc::ByteBuffer& bytes) override;
  absl::StatusOr<std::optional<device::Batch>> DecodeEnd() override { return std::optional<device::Batch>(); }
  [[nodiscard]] const device::Pipeline& pipeline() const override { return pipeline_; }
  [[nodiscard]] std::unique_ptr<Encoder> NewEncoder() const override;

 private:
  absl::Status DecodeIndex(const std::string& name);
  absl::Status DecodeKeys(const v1::ApplyRequest& fields, device::Batch& batch) const;
  absl::Status DecodeValues(const v1::ApplyRequest& fields, uint64_t keys,
                            device::IndexRequest& request) const;
  absl::Status DecodeOutputs(const v1::ApplyRequest& fields, const device::Batch& batch,
                             device::IndexRequest& request) const;

  device::Pipeline pipeline_;
  std::string name_;
  bool keys_only_ = false;
};

}  // namespace hashmesh::server
