#include "device/host/merkle_rules.h"

#include <absl/strings/str_cat.h>

#include <bit>
#include <cstring>
#include <utility>

#include "common/status.h"
#include "device/hash/serial_hasher.h"

namespace hashmesh::device {
namespace {

std::string Sha256Of(const std::string& message) {
  SerialHasher hasher;
  hasher.Start(Algorithm::kSha256);
  hasher.Update(reinterpret_cast<const uint8_t*>(message.data()), message.size());
  std::string digest(kDigestBytes, '\0');
  hasher.Finish(reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

}  // namespace

HashSpec LeafRule(MerkleScheme scheme) {
  if (scheme == MerkleScheme::kRfc6962) return {.algorithm = Algorithm::kSha256, .zero_prefix = true};
  return {scheme == MerkleScheme::kBitcoin ? Algorithm::kSha256 : Algorithm::kKeccak, 2};
}

absl::Status CheckTree(const MerkleSpec& spec, uint64_t leaves, bool closed) {
  const bool open_zeppelin = spec.scheme == MerkleScheme::kOpenZeppelin;
  if (closed && leaves == 0 && (open_zeppelin || spec.scheme == MerkleScheme::kBitcoin)) {
    return absl::InvalidArgumentError("is empty, and the scheme has no empty tree");
  }
  if (spec.depth && leaves != 0 && std::cmp_greater(std::bit_width(leaves - 1), *spec.depth)) {
    return Invalid("has more leaves than a tree of depth ", *spec.depth, " holds");
  }
  if (GivesProofs(spec) && leaves > kMaxProvedLeaves) {
    return Exhausted("has more than the ", kMaxProvedLeaves, " leaves that can be held for proofs");
  }
  if (open_zeppelin && leaves > kMaxHeldRecords) {
    return Exhausted("has more than the ", kMaxHeldRecords, " leaves that the scheme can hold");
  }
  return absl::OkStatus();
}

std::string EmptyRoot(const MerkleSpec& spec) {
  if (spec.scheme != MerkleScheme::kSsz) return Sha256Of("");
  const std::string root = ZeroRoots().substr(size_t{spec.depth.value_or(0)} * kDigestBytes, kDigestBytes);
  return spec.mix_in_length ? Sha256Of(root + LengthChunk(0)) : root;
}

const std::string& ZeroRoots() {
  static const std::string roots = [] {
    std::string all;
    std::string root(kDigestBytes, '\0');
    for (uint32_t depth = 0; depth <= kMaxSszDepth; ++depth, root = Sha256Of(absl::StrCat(root, root)))
      all += root;
    return all;
  }();
  return roots;
}

std::string LengthChunk(uint64_t length) {
  std::string chunk(kDigestBytes, '\0');
  memcpy(chunk.data(), &length, sizeof(length));
  return chunk;
}

}  // namespace hashmesh::device
