// Reads inclusion proofs off copies of the levels of some trees. It hashes nothing.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>
#include <vector>

#include "device/batch.h"
#include "device/pipeline.h"

namespace hashmesh::device {

class Prover {
 public:
  // The nodes of a run of trees, one level after another. Each level has, tree by tree, the nodes of those
  // trees that had more than two on the level before. OpenZeppelin's reshaped level comes second, and has
  // every tree.
  struct Forest {
    std::vector<std::string> levels;
    std::string positions;  // A uint64_t for each leaf.
  };

  explicit Prover(const MerkleSpec& spec) : spec_(spec) {}

  void BeginForest(Forest forest);

  // Moves to the forest's next tree. Fails if it passes a position that was to be proved and is not a leaf.
  absl::Status BeginTree(uint64_t group, uint64_t leaves);

  // Adds the tree's next proofs, in order of position, until they take `bytes`. Returns how much of that is
  // left.
  ptrdiff_t AddProofs(ptrdiff_t bytes, std::vector<Proof>& proofs);

  // Fails if a position is still to be proved.
  [[nodiscard]] absl::Status CheckEnd() const;

 private:
  struct Leaf {
    uint64_t position;
    uint64_t index;
  };

  [[nodiscard]] Proof Prove(const Leaf& leaf) const;

  const MerkleSpec& spec_;
  size_t next_named_ = 0;

  Forest forest_;
  std::vector<size_t> passed_;  // For each level: the bytes of the trees so far.

  uint64_t group_ = 0;
  std::vector<std::string_view> tree_;
  std::vector<Leaf> unproved_;  // The next is the last.
};

}  // namespace hashmesh::device
