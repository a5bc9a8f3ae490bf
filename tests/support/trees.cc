#include "tests/support/trees.h"

#include <bit>

namespace hashmesh::test {
namespace {

using Merkle = v1::MerkleStage;

std::string Parent(Merkle::Scheme scheme, const std::string& left, const std::string& right) {
  switch (scheme) {
    case Merkle::SCHEME_BITCOIN:
      return Digest(kSha256d, left + right);
    case Merkle::SCHEME_RFC6962:
      return Digest(kSha256, "\x01" + left + right);
    case Merkle::SCHEME_OPENZEPPELIN:
      return Digest(kKeccak, std::min(left, right) + std::max(left, right));
    default:
      return Digest(kSha256, left + right);
  }
}

const std::string& ZeroRoot(uint32_t height) {
  static const Messages roots = [] {
    Messages list = {std::string(32, '\0')};
    while (list.size() <= 64) list.push_back(Parent(Merkle::SCHEME_SSZ, list.back(), list.back()));
    return list;
  }();
  return roots[height];
}

struct Node {
  std::string hash;
  std::vector<size_t> wanted;  // Among the leaves under it.
};

struct Builder {
  Merkle::Scheme scheme;
  const Messages& leaves;
  const std::vector<bool>& wanted;
  Tree tree{.siblings = Messages(leaves.size())};

  Node Leaf(size_t index) { return wanted[index] ? Node{leaves[index], {index}} : Node{leaves[index]}; }

  Node Join(Node left, const Node& right) {
    for (const size_t index : left.wanted) tree.siblings[index] += right.hash;
    for (const size_t index : right.wanted) tree.siblings[index] += left.hash;
    left.wanted.insert(left.wanted.end(), right.wanted.begin(), right.wanted.end());
    return {Parent(scheme, left.hash, right.hash), std::move(left.wanted)};
  }

  Node Bitcoin(uint32_t height, uint64_t first) {
    if (height == 0) return Leaf(first);
    const uint64_t middle = first + (uint64_t{1} << (height - 1));
    const Node left = Bitcoin(height - 1, first);
    if (middle >= leaves.size()) return Join(left, {left.hash});
    const Node right = Bitcoin(height - 1, middle);
    tree.mutated |= left.hash == right.hash;
    return Join(left, right);
  }

  Node Rfc6962(uint64_t first, uint64_t count) {
    if (count == 0) return {Digest(kSha256, "")};
    if (count == 1) return Leaf(first);
    const uint64_t left = std::bit_floor(count - 1);
    return Join(Rfc6962(first, left), Rfc6962(first + left, count - left));
  }

  Node Ssz(uint32_t height, uint64_t first) {
    if (first >= leaves.size()) return {ZeroRoot(height)};
    if (height == 0) return Leaf(first);
    return Join(Ssz(height - 1, first), Ssz(height - 1, first + (uint64_t{1} << (height - 1))));
  }

  // `index` is in an array of 2n - 1 nodes, which ends with the leaves in reverse.
  Node OpenZeppelin(size_t index) {
    if (index >= leaves.size() - 1) return Leaf(2 * leaves.size() - 2 - index);
    return Join(OpenZeppelin(2 * index + 1), OpenZeppelin(2 * index + 2));
  }
};

}  // namespace

std::string LeafHash(Merkle::Scheme scheme, const std::string& data) {
  if (scheme == Merkle::SCHEME_RFC6962) return Digest(kSha256, '\0' + data);
  return scheme == Merkle::SCHEME_BITCOIN ? Digest(kSha256d, data) : Digest(kKeccak, Digest(kKeccak, data));
}

std::optional<Tree> BuildTree(const Merkle& stage, const Messages& leaves, const std::vector<bool>& wanted) {
  Builder builder{stage.scheme(), leaves, wanted};
  const uint32_t height = leaves.empty() ? 0 : std::bit_width(leaves.size() - 1);
  Node root;
  if (stage.scheme() == Merkle::SCHEME_RFC6962) {
    root = builder.Rfc6962(0, leaves.size());
  } else if (stage.scheme() == Merkle::SCHEME_SSZ) {
    if (stage.has_depth() && stage.depth() < height) return std::nullopt;
    root = builder.Ssz(stage.has_depth() ? stage.depth() : height, 0);
  } else if (leaves.empty()) {
    return std::nullopt;
  } else {
    root = stage.scheme() == Merkle::SCHEME_BITCOIN ? builder.Bitcoin(height, 0) : builder.OpenZeppelin(0);
  }
  if (stage.mix_in_length()) {
    std::string length(32, '\0');
    for (int i = 0; i < 8; ++i) length[i] = static_cast<char>(leaves.size() >> (8 * i));
    root = builder.Join(root, {length});
  }
  builder.tree.root = root.hash;
  return std::move(builder.tree);
}

std::string FoldProof(Merkle::Scheme scheme, const v1::Proof& proof) {
  std::string node = proof.leaf();
  uint64_t index = proof.leaf_index();
  uint64_t last = proof.leaf_count() - 1;
  for (const std::string& sibling : Split(proof.siblings(), 32)) {
    // In RFC 6962, a level's last node rises as it is until it has a sibling.
    while (scheme == Merkle::SCHEME_RFC6962 && index == last && index % 2 == 0 && index != 0)
      last = index /= 2;
    node = index % 2 == 0 ? Parent(scheme, node, sibling) : Parent(scheme, sibling, node);
    index /= 2;
    last /= 2;
  }
  return node;
}

}  // namespace hashmesh::test
