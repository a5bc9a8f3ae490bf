#include "server/apply_encoder.h"

#include <algorithm>

#include "server/encoding.h"

namespace hashmesh::server {

std::optional<Response> ApplyEncoder::Next(device::Stream& stream) {
  for (;;) {
    if (!batch_) batch_ = stream.Take();
    if (!batch_) return std::nullopt;
    const device::Marks* marks = batch_->marks.get();
    if (marks != nullptr && marks->index_results && !Add(*marks->index_results)) return Build(false);
    const bool ends_answer = batch_->ends_answer;
    batch_.reset();
    keys_done_ = 0;
    if (ends_answer) return Build(true);
  }
}

bool ApplyEncoder::Add(const device::IndexResults& results) {
  const bool has_found = IsInline(results.found);
  const bool has_values = IsInline(results.values) && !keys_only_;
  uint64_t keys = results.found.size - keys_done_;
  if (const uint64_t width = InlineBytesPerKey(has_found, has_values); width != 0)
    keys = std::min(keys, kResponseBytes / width - draft_.count());
  if (has_found) draft_.mutable_found()->append(results.found.As<char>() + keys_done_, keys);
  if (has_values) {
    const uint64_t* values = results.values.As<uint64_t>() + keys_done_;
    draft_.mutable_values()->Add(values, values + keys);
  }
  draft_.set_count(draft_.count() + keys);
  keys_done_ += keys;
  return keys_done_ == results.found.size;
}

Response ApplyEncoder::Build(bool ends_answer) {
  draft_.set_more(!ends_answer);
  const grpc::Slice bytes = ToSlice(std::exchange(draft_, {}));
  return {grpc::ByteBuffer(&bytes, 1), ends_answer};
}

}  // namespace hashmesh::server
