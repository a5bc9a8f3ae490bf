#include "request.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "absl/container/inlined_vector.h"
#include "cutter.h"

namespace hashmesh {
namespace {

using google::protobuf::io::CodedOutputStream;

static_assert(std::endian::native == std::endian::little, "shared sizes and positions are little-endian");

void NameSpan(const Buffer& region, std::string_view bytes, v1::Span* span) {
  span->set_region(std::string(region.region_id()));
  span->set_offset(bytes.data() - region.data());
  span->set_size(bytes.size());
}

// The tag and the length that go before `size_bytes` of a bytes or message field.
std::string FieldHeader(uint32_t field_number, size_t size_bytes) {
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> header{};
  uint8_t* end = CodedOutputStream::WriteTagToArray((field_number << 3) | kLengthDelimited, header.data());
  return {header.data(), CodedOutputStream::WriteVarint64ToArray(size_bytes, end)};
}

grpc::Slice SliceOf(const Buffer& buffer, std::string_view bytes) {
  const auto release = [](void* handle) { delete static_cast<Buffer*>(handle); };
  return {buffer.data() + (bytes.data() - buffer.data()), bytes.size(), release, new Buffer(buffer)};
}

grpc::ByteBuffer Join(const std::string& head, const Buffer& buffer, std::string_view payload) {
  absl::InlinedVector<grpc::Slice, 2> slices = {grpc::Slice(head)};
  if (!payload.empty()) slices.push_back(SliceOf(buffer, payload));
  return {slices.data(), slices.size()};
}

}  // namespace

grpc::ByteBuffer EncodeRequest(std::span<const v1::Stage> pipeline, const Buffer& buffer, bool in_place,
                               const Batch& batch, const Due& due, const Sidecar& sidecar) {
  v1::HashRequest request;
  request.mutable_pipeline()->Add(pipeline.begin(), pipeline.end());
  request.set_last_message_continues(batch.last_message_continues);
  request.mutable_group_ends()->Resize(static_cast<int>(due.group_ends.count), 0);
  for (size_t i = 0; uint32_t& end : *request.mutable_group_ends()) end = due.group_ends[i++];
  v1::Packed packed;
  packed.set_message_size(batch.message_size);

  const auto name_part = [&](size_t begin, size_t end, v1::Span* span) {
    NameSpan(sidecar.region, sidecar.region.view().substr(begin, end - begin), span);
  };
  if (sidecar.digests != 0) name_part(0, sidecar.positions_offset(), request.mutable_output());
  if (sidecar.positions != 0)
    name_part(sidecar.positions_offset(), sidecar.numbers_offset(), request.mutable_positions_output());

  // Returns whether it has named the list, and otherwise copies it.
  const auto put = [&](std::span<const uint32_t> list, auto* numbers, v1::Span* span) {
    const std::string_view bytes = AsBytes(list);
    const Buffer& region = in_place && LiesIn(buffer, bytes) ? buffer : sidecar.region;
    const bool named = LiesIn(region, bytes);
    if (named) {
      NameSpan(region, bytes, span);
    } else {
      numbers->Add(list.begin(), list.end());
    }
    return named;
  };
  if (!batch.sizes.empty() && !put(batch.sizes, packed.mutable_sizes(), packed.mutable_shared_sizes()))
    packed.clear_shared_sizes();
  if (const auto& [counts, children, offsets] = batch.links; !children.empty()) {
    v1::Links& links = *request.mutable_links();
    if (!put(counts, links.mutable_counts(), links.mutable_shared_counts())) links.clear_shared_counts();
    if (!put(children, links.mutable_children(), links.mutable_shared_children()))
      links.clear_shared_children();
    if (!put(offsets, links.mutable_offsets(), links.mutable_shared_offsets())) links.clear_shared_offsets();
  }

  const bool in_region = in_place && !batch.data.empty();
  if (in_region) NameSpan(buffer, batch.data, packed.mutable_shared());
  const std::string_view payload = in_region ? std::string_view() : batch.data;

  // Fields may come in any order, so `packed.data` goes last, where the payload can follow as its own slice.
  std::string packed_head = packed.SerializeAsString();
  if (!in_region) packed_head += FieldHeader(v1::Packed::kDataFieldNumber, payload.size());
  std::string head = request.SerializeAsString();
  if (MessageCount(batch) != 0) {
    head += FieldHeader(v1::HashRequest::kPackedFieldNumber, packed_head.size() + payload.size());
    head += packed_head;
  }
  return Join(head, buffer, payload);
}

grpc::ByteBuffer EncodeRequest(const std::string& index, const Buffer& buffer, bool in_place,
                               const KeyBatch& batch, const KeySidecar& sidecar) {
  v1::ApplyRequest request;
  request.set_index(index);
  request.set_operation(batch.operation);
  const Buffer& region = sidecar.region;
  if (region.shared()) {
    NameSpan(region, region.view().substr(sidecar.found_offset(), sidecar.keys),
             request.mutable_found_output());
    const std::string_view values = region.view().substr(0, sidecar.found_offset());
    if (!batch.values.empty()) {
      std::memcpy(region.data(), batch.values.data(), batch.values.size_bytes());
      NameSpan(region, values, request.mutable_shared_values());
    } else if (!values.empty()) {
      NameSpan(region, values, request.mutable_values_output());
    }
  } else {
    request.mutable_values()->Add(batch.values.begin(), batch.values.end());
  }
  if (in_place) {
    NameSpan(buffer, batch.keys, request.mutable_shared_keys());
    return Join(request.SerializeAsString(), buffer, {});
  }
  return Join(
      request.SerializeAsString() + FieldHeader(v1::ApplyRequest::kKeysFieldNumber, batch.keys.size()),
      buffer, batch.keys);
}

}  // namespace hashmesh
