#include "server/encoder.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>

#include "hashmesh/v1/hashmesh.pb.h"
#include "server/limits.h"

namespace hashmesh::server {
namespace {

using google::protobuf::internal::WireFormatLite;

grpc::Slice Lend(device::Buffer buffer) {
  auto* kept = new device::Buffer(std::move(buffer));
  return {kept->data.get(), kept->size, [](void* lent) { delete static_cast<device::Buffer*>(lent); }, kept};
}

}  // namespace

std::optional<Response> Encoder::Next(device::Stream& stream) {
  while (batch_ || (batch_ = stream.Take())) {
    // Digests that lie in the client's own memory are only counted.
    const bool is_inline = batch_->data.place != device::Place::kShared;
    const uint64_t count = is_inline ? std::min(batch_->count, kResponseResults - count_) : batch_->count;
    const size_t size = count * device::kDigestBytes;
    if (is_inline && count != 0) digests_.push_back(batch_->data.Slice(0, size));
    count_ += count;
    if (count < batch_->count) {
      batch_->data = batch_->data.Slice(size, batch_->data.size - size);
      batch_->count -= count;
      return Build(false);
    }
    const bool ends_answer = batch_->ends_answer;
    batch_.reset();
    if (ends_answer) return Build(true);
  }
  return std::nullopt;
}

Response Encoder::Build(bool ends_answer) {
  v1::HashResponse fields;
  fields.set_count(count_);
  fields.set_more(!ends_answer);
  std::string head = fields.SerializeAsString();
  if (!digests_.empty()) {
    google::protobuf::io::StringOutputStream stream(&head);
    google::protobuf::io::CodedOutputStream output(&stream);
    WireFormatLite::WriteTag(v1::HashResponse::kDigestsFieldNumber, WireFormatLite::WIRETYPE_LENGTH_DELIMITED,
                             &output);
    output.WriteVarint64(count_ * device::kDigestBytes);
  }
  std::vector<grpc::Slice> slices;
  slices.reserve(1 + digests_.size());
  slices.emplace_back(head);
  for (device::Buffer& digests : digests_) slices.push_back(Lend(std::move(digests)));
  digests_.clear();
  count_ = 0;
  return {grpc::ByteBuffer(slices.data(), slices.size()), ends_answer};
}

}  // namespace hashmesh::server
