#include "device/host/prover.h"

#include <algorithm>
#include <cstring>

#include "common/status.h"
#include "device/host/merkle_rules.h"

namespace hashmesh::device {
namespace {

std::string_view NodeOf(std::string_view level, uint64_t index) {
  return level.substr(index * kDigestBytes, kDigestBytes);
}

}  // namespace

void Prover::BeginForest(Forest forest) {
  forest_ = std::move(forest);
  passed_.assign(forest_.levels.size(), 0);
}

absl::Status Prover::BeginTree(uint64_t group, uint64_t leaves) {
  group_ = group;
  tree_.clear();
  if (leaves == 0) return absl::OkStatus();
  const char* positions = forest_.positions.data() + passed_[0] / kDigestBytes * sizeof(uint64_t);
  const auto add_level = [&](uint64_t width) {
    size_t& passed = passed_[tree_.size()];
    tree_.push_back(std::string_view(forest_.levels[tree_.size()]).substr(passed, width * kDigestBytes));
    passed += width * kDigestBytes;
  };
  uint64_t width = leaves;
  add_level(width);
  if (spec_.scheme == MerkleScheme::kOpenZeppelin) add_level(width = OpenZeppelinShape(leaves).width);
  while (width > 2) add_level(width = (width + 1) / 2);

  for (uint64_t index = leaves; index-- != 0;) {
    Leaf leaf{.index = index};
    memcpy(&leaf.position, positions + index * sizeof(uint64_t), sizeof(uint64_t));
    if (spec_.prove_all || std::ranges::binary_search(spec_.prove, leaf.position)) unproved_.push_back(leaf);
  }
  if (!std::ranges::is_sorted(unproved_, std::greater(), &Leaf::position))
    std::ranges::sort(unproved_, std::greater(), &Leaf::position);
  for (auto leaf = unproved_.rbegin(); leaf != unproved_.rend() && next_named_ < spec_.prove.size(); ++leaf) {
    if (leaf->position > spec_.prove[next_named_]) return CheckEnd();
    if (leaf->position == spec_.prove[next_named_]) ++next_named_;
  }
  return absl::OkStatus();
}

ptrdiff_t Prover::AddProofs(ptrdiff_t bytes, std::vector<Proof>& proofs) {
  for (; bytes > 0 && !unproved_.empty(); unproved_.pop_back()) {
    bytes -=
        static_cast<ptrdiff_t>(sizeof(Proof) + proofs.emplace_back(Prove(unproved_.back())).siblings.size());
  }
  return bytes;
}

absl::Status Prover::CheckEnd() const {
  if (next_named_ == spec_.prove.size()) return absl::OkStatus();
  return Invalid("prove: position ", spec_.prove[next_named_], " never became a leaf");
}

Proof Prover::Prove(const Leaf& leaf) const {
  const uint64_t leaves = tree_[0].size() / kDigestBytes;
  Proof proof{leaf.position, group_, leaf.index, leaves, std::string(NodeOf(tree_[0], leaf.index))};
  uint64_t index = leaf.index;
  size_t base = 0;
  if (spec_.scheme == MerkleScheme::kOpenZeppelin) {
    const OpenZeppelinShape shape(leaves);
    if (index < shape.paired) proof.siblings = NodeOf(tree_[0], index ^ 1);
    index = index < shape.paired ? leaves - shape.paired + index / 2 : index - shape.paired;
    base = 1;
  }
  const uint32_t levels = LevelsAbove(spec_, 0, tree_[base].size() / kDigestBytes);
  proof.siblings.reserve(size_t{levels + 1} * kDigestBytes);
  for (uint32_t level = 0; level < levels; ++level, index /= 2) {
    const std::string_view nodes = base + level < tree_.size() ? tree_[base + level] : std::string_view();
    if ((index ^ 1) < nodes.size() / kDigestBytes) {
      proof.siblings += NodeOf(nodes, index ^ 1);
    } else if (spec_.scheme == MerkleScheme::kBitcoin) {
      proof.siblings += NodeOf(nodes, index);
    } else if (spec_.scheme == MerkleScheme::kSsz) {
      proof.siblings += NodeOf(ZeroRoots(), level);
    }
  }
  if (spec_.mix_in_length) proof.siblings += LengthChunk(leaves);
  return proof;
}

}  // namespace hashmesh::device
