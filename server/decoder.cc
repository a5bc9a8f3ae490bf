#include "server/decoder.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "server/pipeline.h"
#include "server/status.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

template <class Sizes>
device::Buffer CopySizes(device::Engine& engine, const Sizes& sizes) {
  device::Buffer buffer = engine.Allocate(sizes.size() * sizeof(uint32_t));
  std::ranges::copy(sizes, buffer.As<uint32_t>());
  return buffer;
}

// Batches of one size take the nodes' fastest path.
template <class Sizes>
bool AllEqual(const Sizes& sizes) {
  return std::ranges::adjacent_find(sizes, std::not_equal_to()) == sizes.end();
}

bool Overlap(const device::Buffer& a, const device::Buffer& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data.get());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data.get());
  return std::max(a_start, b_start) < std::min(a_start + a.size, b_start + b.size);
}

}  // namespace

absl::StatusOr<device::Batch> Decoder::Decode(grpc::ByteBuffer& bytes) {
  WireRequest request;
  HASHMESH_TRY(ReadRequest(bytes, engine_, limits_, request));
  const v1::HashRequest& fields = request.fields;
  HASHMESH_TRY(DecodePipeline(fields));

  device::Batch batch{.data = std::move(request.payload), .count = request.sizes.size()};
  if (fields.has_packed()) {
    HASHMESH_TRY(DecodePacked(request, batch));
  } else if (!AllEqual(request.sizes)) {
    batch.sizes = CopySizes(engine_, request.sizes);
  }

  if (batch.count != 0) {
    inside_message_ = batch.continues = fields.last_message_continues();
  } else if (fields.last_message_continues() && !inside_message_) {
    return Invalid("last_message_continues: the request has no message");
  }
  if (fields.has_output()) HASHMESH_TRY(DecodeOutput(fields.output(), batch));
  return batch;
}

absl::Status Decoder::CheckEnd() const {
  return inside_message_ ? Invalid("last_message_continues: the input ends inside a message")
                         : absl::OkStatus();
}

absl::Status Decoder::DecodePipeline(const v1::HashRequest& fields) {
  if (!pipeline_.empty() && fields.pipeline().empty()) return absl::OkStatus();
  absl::StatusOr<device::Pipeline> pipeline = ReadPipeline(fields);
  HASHMESH_TRY(pipeline);
  if (pipeline_.empty()) {
    pipeline_ = *std::move(pipeline);
  } else if (*pipeline != pipeline_) {
    return Invalid("pipeline: it differs from the call's first");
  }
  return absl::OkStatus();
}

absl::Status Decoder::DecodePacked(WireRequest& request, device::Batch& batch) const {
  const v1::Packed& packed = request.fields.packed();
  if (packed.has_shared()) {
    if (request.has_packed_data) return Invalid("packed.data and packed.shared: give only one");
    HASHMESH_TRY(regions_.Resolve(packed.shared(), "packed.shared", batch.data));
  }
  const int ways = (packed.message_size() != 0) + !packed.sizes().empty() + packed.has_shared_sizes();
  if (ways > 1) return Invalid("packed.message_size, packed.sizes and packed.shared_sizes: give only one");
  if (ways == 0 && batch.data.size != 0) return Invalid("packed.message_size: give it, or packed.sizes");
  if (packed.message_size() == 0) return DecodeSizes(packed, batch);
  if (batch.data.size % packed.message_size() != 0) {
    return Invalid("packed.message_size: ", batch.data.size, " bytes are not a multiple of ",
                   packed.message_size());
  }
  batch.count = batch.data.size / packed.message_size();
  return CheckMessageCount(batch.count, limits_);
}

absl::Status Decoder::DecodeSizes(const v1::Packed& packed, device::Batch& batch) const {
  const char* field = packed.has_shared_sizes() ? "packed.shared_sizes" : "packed.sizes";
  if (packed.has_shared_sizes()) {
    HASHMESH_TRY(regions_.Resolve(packed.shared_sizes(), field, batch.sizes));
    if ((packed.shared_sizes().offset() | batch.sizes.size) % sizeof(uint32_t) != 0) {
      return Invalid(field, ": its offset and size must be multiples of 4");
    }
  } else {
    if (std::ranges::any_of(packed.sizes(), [](uint64_t size) { return size > UINT32_MAX; })) {
      return Invalid(field, ": each must be under 4 GiB; use packed.message_size or last_message_continues");
    }
    batch.sizes = CopySizes(engine_, packed.sizes());
  }
  batch.count = batch.sizes.size / sizeof(uint32_t);
  HASHMESH_TRY(CheckMessageCount(batch.count, limits_));
  // The client can still change shared sizes after this, so the engine checks each one again as it uses it.
  const std::span sizes(batch.sizes.As<const uint32_t>(), batch.count);
  const uint64_t sum = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
  if (sum != batch.data.size)
    return Invalid(field, ": they add up to ", sum, " bytes, but there are ", batch.data.size);
  if (!packed.has_shared_sizes() && AllEqual(sizes)) batch.sizes = {};
  return absl::OkStatus();
}

absl::Status Decoder::DecodeOutput(const v1::Span& output, device::Batch& batch) const {
  HASHMESH_TRY(regions_.Resolve(output, "output", batch.output));
  const uint64_t needed = batch.records() * device::kDigestBytes;
  if (batch.output.size < needed) {
    return Invalid("output: it has ", batch.output.size, " bytes, and this request could give ", needed);
  }
  if (Overlap(batch.output, batch.data) || Overlap(batch.output, batch.sizes)) {
    return Invalid("output: it overlaps the request's input");
  }
  return absl::OkStatus();
}

}  // namespace hashmesh::server
