#include "server/apply_decoder.h"

#include <algorithm>

#include "server/apply_encoder.h"
#include "server/choose.h"
#include "server/field_checker.h"
#include "server/leases.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

using device::IndexOp;

constexpr IndexOp kOperations[] = {IndexOp::kInsert, IndexOp::kFind, IndexOp::kUpdate, IndexOp::kRemove};
static_assert(std::size(kOperations) == v1::Operation_MAX);

}  // namespace

absl::StatusOr<device::Batch> ApplyDecoder::Decode(grpc::ByteBuffer& bytes) {
  v1::ApplyRequest fields;
  device::Batch batch;
  device::IndexRequest request;
  HASHMESH_TRY(ReadRequest(bytes, setting_.engine, setting_.limits, fields, batch.data));
  HASHMESH_TRY(DecodeIndex(fields.index()));
  HASHMESH_TRY(Choose("operation", fields.operation(), kOperations, request.op));
  if (keys_only_ && request.op == IndexOp::kUpdate)
    return Invalid("operation: a set has no values to update");
  HASHMESH_TRY(DecodeKeys(fields, batch));
  HASHMESH_TRY(DecodeValues(fields, batch.count, request));
  HASHMESH_TRY(DecodeOutputs(fields, batch, request));
  batch.marks = std::make_shared<device::Marks>(device::Marks{.index_request = std::move(request)});
  return batch;
}

std::unique_ptr<Encoder> ApplyDecoder::NewEncoder() const {
  return std::make_unique<ApplyEncoder>(keys_only_);
}

absl::Status ApplyDecoder::DecodeIndex(const std::string& name) {
  if (!pipeline_.empty())
    return name.empty() || name == name_ ? absl::OkStatus()
                                         : Invalid("index: it differs from the call's first");
  HASHMESH_ASSIGN_OR_RETURN(const IndexHandle index, setting_.leases.Find("index", name));
  pipeline_ = {device::IndexSpec{index.table}};
  name_ = name;
  keys_only_ = index.keys_only;
  return absl::OkStatus();
}

absl::Status ApplyDecoder::DecodeKeys(const v1::ApplyRequest& fields, device::Batch& batch) const {
  const char* field = fields.has_shared_keys() ? "shared_keys" : "keys";
  if (fields.has_shared_keys()) {
    if (batch.data.size != 0) return Invalid("keys and shared_keys: give only one");
    HASHMESH_TRY(setting_.regions.Resolve(fields.shared_keys(), field, batch.data));
  }
  if (batch.data.size % device::kDigestBytes != 0)
    return Invalid(field, ": ", batch.data.size, " bytes are not a multiple of ", device::kDigestBytes);
  batch.count = batch.data.size / device::kDigestBytes;
  return CheckListSize({.name = field}, batch.count, setting_.limits);
}

absl::Status ApplyDecoder::DecodeValues(const v1::ApplyRequest& fields, uint64_t keys,
                                        device::IndexRequest& request) const {
  const char* field = fields.has_shared_values() ? "shared_values" : "values";
  if (keys_only_ || (request.op != IndexOp::kInsert && request.op != IndexOp::kUpdate)) {
    if (fields.values().empty() && !fields.has_shared_values()) return absl::OkStatus();
    return Invalid(field, keys_only_ ? ": a set has none" : ": only an insert or an update takes them");
  }
  if (fields.has_shared_values()) {
    if (!fields.values().empty()) return Invalid("values and shared_values: give only one");
    if (fields.shared_values().offset() % sizeof(uint64_t) != 0)
      return Invalid(field, ": its offset must be a multiple of 8");
    HASHMESH_TRY(setting_.regions.Resolve(fields.shared_values(), field, request.values));
  } else {
    request.values = setting_.engine.Allocate(fields.values_size() * sizeof(uint64_t));
    std::ranges::copy(fields.values(), request.values.As<uint64_t>());
  }
  if (request.values.size == keys * sizeof(uint64_t)) return absl::OkStatus();
  return Invalid(field, ": give one 64-bit value for each of the ", keys, " keys");
}

absl::Status ApplyDecoder::DecodeOutputs(const v1::ApplyRequest& fields, const device::Batch& batch,
                                         device::IndexRequest& request) const {
  const bool gives_values = request.op == IndexOp::kFind && !keys_only_;
  const auto resolve = [&](const v1::Span& span, const char* field, size_t width, device::Buffer& bytes) {
    return setting_.regions.ResolveOutput(span, field, batch.count * width, {&batch.data, &request.values},
                                          bytes);
  };
  if (fields.has_found_output())
    HASHMESH_TRY(resolve(fields.found_output(), "found_output", 1, request.found_output));
  if (fields.has_values_output()) {
    if (!gives_values) return Invalid("values_output: only a find in a map gives values");
    if (fields.values_output().offset() % sizeof(uint64_t) != 0)
      return Invalid("values_output: its offset must be a multiple of 8");
    HASHMESH_TRY(resolve(fields.values_output(), "values_output", sizeof(uint64_t), request.values_output));
    if (Overlap(request.values_output, request.found_output))
      return Invalid("values_output: it overlaps found_output");
  }
  const uint64_t answer_bytes = batch.count * InlineBytesPerKey(!fields.has_found_output(),
                                                                gives_values && !fields.has_values_output());
  if (!setting_.unary || answer_bytes <= kResponseBytes) return absl::OkStatus();
  return Invalid("the answer would take ", answer_bytes, " bytes, and Apply gives up to ", kResponseBytes,
                 ", so use ApplyStream");
}

}  // namespace hashmesh::server
