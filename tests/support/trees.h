// The four Merkle trees as their specifications define them, by recursion over the oracle. Nothing here is
// shared with the daemon.
#pragma once

#include <optional>

#include "hashmesh/v1/hashmesh.pb.h"
#include "tests/support/oracle.h"

namespace hashmesh::test {

struct Tree {
  std::string root;
  bool mutated = false;
  // For each leaf that was wanted, its siblings from the leaf up.
  Messages siblings;
};

std::string LeafHash(v1::MerkleStage::Scheme scheme, const std::string& data);

// Gives nothing if the scheme has no tree of so many leaves. `wanted` has a flag for each leaf.
std::optional<Tree> BuildTree(const v1::MerkleStage& stage, const Messages& leaves,
                              const std::vector<bool>& wanted);

// The root that a verifier reaches from the proof alone.
std::string FoldProof(v1::MerkleStage::Scheme scheme, const v1::Proof& proof);

}  // namespace hashmesh::test
