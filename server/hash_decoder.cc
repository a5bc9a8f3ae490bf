#include "server/hash_decoder.h"

#include <algorithm>
#include <span>

#include "common/status.h"
#include "common/sum.h"
#include "server/field_checker.h"
#include "server/hash_encoder.h"
#include "server/pipeline.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

template <class Numbers>
device::Buffer CopyNumbers(device::Engine& engine, const Numbers& numbers) {
  device::Buffer buffer = engine.Allocate(numbers.size() * sizeof(uint32_t));
  std::ranges::copy(numbers, buffer.As<uint32_t>());
  return buffer;
}

std::span<const uint32_t> NumbersIn(const device::Buffer& buffer) {
  return {buffer.As<const uint32_t>(), buffer.size / sizeof(uint32_t)};
}

// Batches of one size take the nodes' fastest path.
template <class Sizes>
bool AllEqual(const Sizes& sizes) {
  return std::ranges::adjacent_find(sizes, std::not_equal_to()) == sizes.end();
}

// Drops the sizes, so that a client that rewrites them afterwards changes nothing.
absl::Status RequireDigests(device::Batch& batch) {
  constexpr const char* kReason = "pipeline[0]: this stage takes 32-byte digests, and ";
  if (batch.continues) return Invalid(kReason, "last_message_continues cannot split one");
  const device::Buffer sizes = std::exchange(batch.sizes, {});
  for (size_t i = 0; i < sizes.size / sizeof(uint32_t); ++i) {
    const uint32_t size = sizes.As<uint32_t>()[i];
    if (size != device::kDigestBytes)
      return Invalid(kReason, "the request's message ", i, " has ", size, " bytes");
  }
  if (batch.data.size == batch.count * device::kDigestBytes) return absl::OkStatus();
  return Invalid(kReason, "the request's messages have ", batch.data.size / batch.count, " bytes");
}

}  // namespace

absl::StatusOr<device::Batch> HashDecoder::Decode(grpc::ByteBuffer& bytes) {
  WireRequest request;
  HASHMESH_TRY(ReadRequest(bytes, setting_.engine, setting_.limits, request));
  const v1::HashRequest& fields = request.fields;
  HASHMESH_TRY(DecodePipeline(fields));
  device::Batch batch;
  HASHMESH_TRY(DecodeMessages(request, batch));
  if (setting_.unary) HASHMESH_TRY(CheckEnd());
  if (fields.has_links()) HASHMESH_TRY(DecodeLinks(fields.links(), batch));
  HASHMESH_ASSIGN_OR_RETURN(
      const Extent extent,
      groups_.Mark(shape_, {fields.group_ends().data(), static_cast<size_t>(fields.group_ends_size())},
                   setting_.unary, batch));
  HASHMESH_TRY(DecodeOutputs(fields, shape_.MostResults(extent), batch));
  if (shape_.takes_digests) HASHMESH_TRY(RequireDigests(batch));
  if (!setting_.unary) return batch;
  const uint64_t most = shape_.MostBytes(extent, !fields.has_output(), !fields.has_positions_output());
  if (most <= kResponseBytes) return batch;
  return Invalid("the answer could take ", most, " bytes, and Hash gives up to ", kResponseBytes,
                 ", so use HashStream");
}

absl::StatusOr<std::optional<device::Batch>> HashDecoder::DecodeEnd() {
  HASHMESH_TRY(CheckEnd());
  device::Batch batch;
  if (!setting_.unary) HASHMESH_TRY(groups_.Mark(shape_, {}, /*ends_input=*/true, batch));
  return batch.marks != nullptr ? std::optional(std::move(batch)) : std::nullopt;
}

std::unique_ptr<Encoder> HashDecoder::NewEncoder() const { return std::make_unique<HashEncoder>(); }

absl::Status HashDecoder::CheckEnd() const {
  return inside_message_ ? Invalid("last_message_continues: the input ends inside a message")
                         : absl::OkStatus();
}

absl::Status HashDecoder::DecodePipeline(const v1::HashRequest& fields) {
  if (!pipeline_.empty() && fields.pipeline().empty()) return absl::OkStatus();
  HASHMESH_ASSIGN_OR_RETURN(device::Pipeline pipeline, ReadPipeline(fields, setting_.leases));
  if (pipeline_.empty()) {
    pipeline_ = std::move(pipeline);
    shape_ = Shape::Of(pipeline_);
  } else if (pipeline != pipeline_) {
    return Invalid("pipeline: it differs from the call's first");
  }
  return absl::OkStatus();
}

absl::Status HashDecoder::DecodeMessages(WireRequest& request, device::Batch& batch) {
  batch.data = std::move(request.payload);
  batch.count = request.sizes.size();
  if (request.fields.has_packed()) {
    HASHMESH_TRY(DecodePacked(request, batch));
  } else if (!AllEqual(request.sizes)) {
    batch.sizes = CopyNumbers(setting_.engine, request.sizes);
  }
  if (batch.count != 0) {
    inside_message_ = batch.continues = request.fields.last_message_continues();
  } else if (request.fields.last_message_continues() && !inside_message_) {
    return Invalid("last_message_continues: the request has no message");
  }
  return absl::OkStatus();
}

absl::Status HashDecoder::DecodePacked(WireRequest& request, device::Batch& batch) const {
  const v1::Packed& packed = request.fields.packed();
  if (packed.has_shared()) {
    if (request.has_packed_data) return Invalid("packed.data and packed.shared: give only one");
    HASHMESH_TRY(setting_.regions.Resolve(packed.shared(), "packed.shared", batch.data));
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
  return CheckListSize({.name = "packed"}, batch.count, setting_.limits);
}

absl::Status HashDecoder::DecodeSizes(const v1::Packed& packed, device::Batch& batch) const {
  const char* field = packed.has_shared_sizes() ? "packed.shared_sizes" : "packed.sizes";
  if (packed.has_shared_sizes()) {
    HASHMESH_TRY(ResolveNumbers(packed.shared_sizes(), field, batch.sizes));
  } else {
    if (std::ranges::any_of(packed.sizes(), [](uint64_t size) { return size > UINT32_MAX; })) {
      return Invalid(field, ": each must be under 4 GiB; use packed.message_size or last_message_continues");
    }
    batch.sizes = CopyNumbers(setting_.engine, packed.sizes());
  }
  const std::span sizes = NumbersIn(batch.sizes);
  batch.count = sizes.size();
  // The engine checks each number again as it uses it, since a client can still change shared ones. But by
  // then it may have added keys, and knows no field to name.
  const uint64_t sum = Sum(sizes);
  if (sum != batch.data.size)
    return Invalid(field, ": they add up to ", sum, " bytes, but there are ", batch.data.size);
  if (!packed.has_shared_sizes() && AllEqual(sizes)) batch.sizes = {};
  return absl::OkStatus();
}

// The nodes check each link where they follow it.
absl::Status HashDecoder::DecodeLinks(const v1::Links& links, device::Batch& batch) const {
  const auto* hash = std::get_if<device::HashSpec>(&pipeline_.front());
  if (hash == nullptr || !hash->linked) return Invalid("links: they need pipeline[0].hash.linked");
  const auto decode = [&](const auto& list, bool shared, const v1::Span& span, const char* field,
                          device::Buffer& numbers) {
    if (shared && !list.empty()) return Invalid(field, ": give it or the list, not both");
    if (shared) return ResolveNumbers(span, field, numbers);
    numbers = CopyNumbers(setting_.engine, list);
    return absl::OkStatus();
  };
  device::Links rows;
  HASHMESH_TRY(decode(links.counts(), links.has_shared_counts(), links.shared_counts(), "links.shared_counts",
                      rows.counts));
  HASHMESH_TRY(decode(links.children(), links.has_shared_children(), links.shared_children(),
                      "links.shared_children", rows.children));
  HASHMESH_TRY(decode(links.offsets(), links.has_shared_offsets(), links.shared_offsets(),
                      "links.shared_offsets", rows.offsets));
  const std::span counts = NumbersIn(rows.counts);
  if (counts.size() != batch.records()) {
    return Invalid("links.counts: there are ", counts.size(), ", but the request finishes ", batch.records(),
                   " messages");
  }
  const uint64_t sum = Sum(counts);
  if (sum != NumbersIn(rows.children).size() || sum != NumbersIn(rows.offsets).size()) {
    return Invalid("links.counts: they add up to ", sum, ", but there are ", NumbersIn(rows.children).size(),
                   " children and ", NumbersIn(rows.offsets).size(), " offsets");
  }
  batch.links = std::make_shared<const device::Links>(std::move(rows));
  return absl::OkStatus();
}

absl::Status HashDecoder::ResolveNumbers(const v1::Span& span, const char* field,
                                         device::Buffer& numbers) const {
  HASHMESH_TRY(setting_.regions.Resolve(span, field, numbers));
  if ((span.offset() | numbers.size) % sizeof(uint32_t) != 0)
    return Invalid(field, ": its offset and size must be multiples of 4");
  return CheckListSize({.name = field}, NumbersIn(numbers).size(), setting_.limits);
}

absl::Status HashDecoder::DecodeOutputs(const v1::HashRequest& fields, uint64_t most_results,
                                        device::Batch& batch) const {
  const device::Links no_links;
  const device::Links& links = batch.links != nullptr ? *batch.links : no_links;
  const auto resolve = [&](const v1::Span& span, const char* field, size_t result_bytes,
                           device::Buffer& bytes) {
    return setting_.regions.ResolveOutput(
        span, field, most_results * result_bytes,
        {&batch.data, &batch.sizes, &links.counts, &links.children, &links.offsets}, bytes);
  };
  if (fields.has_output())
    HASHMESH_TRY(resolve(fields.output(), "output", device::kDigestBytes, batch.output));
  if (!fields.has_positions_output()) return absl::OkStatus();
  if (!fields.has_output()) return Invalid("positions_output: it needs output");
  if (!shape_.gives_positions) return Invalid("positions_output: this pipeline gives no positions");
  if (fields.positions_output().offset() % sizeof(uint64_t) != 0) {
    return Invalid("positions_output: its offset must be a multiple of 8");
  }
  HASHMESH_TRY(
      resolve(fields.positions_output(), "positions_output", sizeof(uint64_t), batch.positions_output));
  return Overlap(batch.positions_output, batch.output) ? Invalid("positions_output: it overlaps output")
                                                       : absl::OkStatus();
}

}  // namespace hashmesh::server
