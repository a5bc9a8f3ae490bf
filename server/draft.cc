#include "server/draft.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

namespace hashmesh::server {
namespace {

using device::kDigestBytes;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedOutputStream;

// Lending less costs more than a copy, and would keep a whole chunk of the arena for a few digests.
constexpr size_t kLeastLentBytes = 1024;

grpc::Slice Lend(device::Buffer buffer) {
  if (buffer.size < kLeastLentBytes) return {buffer.data.get(), buffer.size};
  auto* kept = new device::Buffer(std::move(buffer));
  return {kept->data.get(), kept->size, [](void* lent) { delete static_cast<device::Buffer*>(lent); }, kept};
}

}  // namespace

void Draft::AttachDigests(const device::Batch& batch, uint64_t first, uint64_t count) {
  if (IsInline(batch.data)) digests_.Append(batch.data, first, count);
}

uint64_t Draft::AddMessageDigests(const device::Buffer& digests, uint64_t first) {
  const uint64_t added = std::min<uint64_t>(digests.size / kDigestBytes - first, room_bytes_ / kDigestBytes);
  room_bytes_ -= added * kDigestBytes;
  message_digests_.Append(digests, first, added);
  return added;
}

bool Draft::AddMutatedGroup(uint64_t group) {
  if (!Spend(VarintBytes(group))) return false;
  fields_.add_mutated_groups(group);
  return true;
}

bool Draft::AddProof(const device::Proof& proof) {
  v1::Proof& added = *fields_.add_proofs();
  added.set_position(proof.position);
  added.set_group(proof.group);
  added.set_leaf(proof.leaf);
  added.set_leaf_index(proof.leaf_index);
  added.set_leaf_count(proof.leaf_count);
  added.set_siblings(proof.siblings);
  constexpr size_t kTagBytes = 1;
  if (Spend(kTagBytes + WireFormatLite::LengthDelimitedSize(added.ByteSizeLong()))) return true;
  fields_.mutable_proofs()->RemoveLast();
  return false;
}

grpc::ByteBuffer Draft::Serialize(bool more) && {
  fields_.set_more(more);
  std::vector<grpc::Slice> slices;
  slices.reserve(3 + digests_.runs.size() + message_digests_.runs.size());
  slices.push_back(ToSlice(fields_));
  digests_.MoveTo(slices, v1::HashResponse::kDigestsFieldNumber);
  message_digests_.MoveTo(slices, v1::HashResponse::kMessageDigestsFieldNumber);
  return {slices.data(), slices.size()};
}

void Draft::Digests::Append(const device::Buffer& from, uint64_t first, uint64_t count) {
  if (count == 0) return;
  runs.push_back(Lend(from.Slice(first * kDigestBytes, count * kDigestBytes)));
  size_bytes += count * kDigestBytes;
}

void Draft::Digests::MoveTo(std::vector<grpc::Slice>& slices, int field_number) {
  if (runs.empty()) return;
  uint8_t prefix[16];
  uint8_t* end =
      WireFormatLite::WriteTagToArray(field_number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED, prefix);
  end = CodedOutputStream::WriteVarint64ToArray(size_bytes, end);
  slices.emplace_back(prefix, end - prefix);
  std::ranges::move(runs, std::back_inserter(slices));
}

}  // namespace hashmesh::server
