#include "server/shape.h"

#include <algorithm>
#include <bit>

#include "server/encoding.h"

namespace hashmesh::server {
namespace {

using device::kDigestBytes;

uint64_t MostProofBytes(const Shape::Tree& tree, const Extent& request) {
  // The proof and each of its six fields have a tag, and the proof, its leaf and its siblings a length.
  constexpr uint64_t kFramingBytes = 7 + 2 + 1 + 2;
  const uint64_t levels =
      tree.depth.value_or(std::bit_width(std::max<uint64_t>(request.largest_group, 1) - 1));
  const uint64_t digests = 1 + levels + (tree.mixes_in_length ? 1 : 0);
  const uint64_t numbers =
      VarintBytes(request.messages) + VarintBytes(request.groups) + 2 * VarintBytes(request.largest_group);
  const uint64_t proofs =
      tree.proves_all ? request.group_records : std::min(tree.named_proofs, request.group_records);
  return proofs * (kFramingBytes + numbers + digests * kDigestBytes);
}

// One overload for each kind of stage, so that a new kind does not compile without one.
void Append(Shape& shape, const device::HashSpec& hash) { shape.emits |= hash.emit; }
void Append(Shape& shape, const device::BelowSpec& /*below*/) { shape.gives_positions = true; }
void Append(Shape& shape, const device::DedupSpec& /*dedup*/) { shape.gives_positions = true; }
void Append(Shape& /*shape*/, const device::IndexSpec& /*index*/) {}
void Append(Shape& /*shape*/, const device::LoadSpec& /*load*/) {}

void AppendOrdering(Shape& shape, uint64_t group_limit) {
  shape.has_groups = shape.gives_positions = true;
  shape.group_limit = std::min(shape.group_limit, group_limit);
}

void Append(Shape& shape, const device::SmallestSpec& smallest) { AppendOrdering(shape, smallest.k); }
void Append(Shape& shape, const device::SortSpec& /*sort*/) {
  AppendOrdering(shape, device::kMaxHeldRecords);
}

void Append(Shape& shape, const device::MerkleSpec& merkle) {
  shape.takes_digests &= !merkle.leaves_are_data;
  shape.has_groups = true;
  shape.gives_positions = false;
  shape.tree = Shape::Tree{.flags_mutation = merkle.scheme == device::MerkleScheme::kBitcoin,
                           .named_proofs = merkle.prove.size(),
                           .proves_all = merkle.prove_all,
                           .depth = merkle.depth,
                           .mixes_in_length = merkle.mix_in_length};
}

}  // namespace

Shape Shape::Of(const device::Pipeline& pipeline) {
  Shape shape{.takes_digests = !std::holds_alternative<device::HashSpec>(pipeline.front())};
  for (const device::StageSpec& stage : pipeline)
    std::visit([&](const auto& spec) { Append(shape, spec); }, stage);
  return shape;
}

uint64_t Shape::MostResults(const Extent& request) const {
  if (tree) return request.groups;
  return has_groups ? request.group_records : request.messages;
}

uint64_t Shape::MostBytes(const Extent& request, bool inline_digests, bool inline_positions) const {
  const uint64_t results = MostResults(request);
  uint64_t bytes = request.groups * VarintBytes(results);
  if (inline_digests) bytes += results * kDigestBytes;
  if (gives_positions && inline_positions) bytes += results * VarintBytes(request.messages);
  if (emits) bytes += request.messages * kDigestBytes;
  if (tree && tree->flags_mutation) bytes += request.groups * VarintBytes(request.groups);
  return bytes + (tree ? MostProofBytes(*tree, request) : 0);
}

}  // namespace hashmesh::server
