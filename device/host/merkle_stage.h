// Gives each group's Merkle root.
//
// A wave takes all the round's trees up by one tier of eight levels. The open tree sends its complete
// subtrees up with them, and leaves at most 256 nodes in each tier, so its memory grows with its depth alone.
// That is not possible for OpenZeppelin, whose shape depends on the number of leaves, or for proofs: then a
// tree's leaves are held until it closes. For proofs a tier is one level, and the host copies each.
#pragma once

#include <absl/container/btree_set.h>

#include "device/host/prover.h"
#include "device/host/round_stage.h"

namespace hashmesh::device {

class MerkleStage : public RoundStage {
 public:
  MerkleStage(const Wiring& wiring, const MerkleSpec& spec);

 private:
  // One tree's nodes in the tier in hand.
  struct Tree {
    uint64_t count;
    uint64_t width;  // Of the whole level, with the nodes that earlier rounds took.
    uint64_t leaves;
    size_t group;  // In the round. The open one follows those that close.
  };

  // What the waves of a round build up.
  struct Harvest {
    const Round& round;
    uint8_t* roots;
    uint8_t* empty_root;
    const uint8_t* zero_roots;
    absl::btree_set<size_t> mutated;  // Groups.
    Prover::Forest forest;
    // The next to run, and each segment's group.
    std::vector<Segment> segments;
    std::vector<size_t> groups;
  };

  absl::Status CheckGroup(uint64_t size, bool closed) override;
  Script RunRound(const Round& round) override;
  [[nodiscard]] std::vector<Tree> ListTrees(const Round& round, uint64_t sent_up) const;
  Script Reshape(Harvest& harvest, std::vector<Tree>& trees);
  Script Climb(Harvest& harvest, std::vector<Tree>& trees, size_t tier, uint32_t level);
  [[nodiscard]] uint64_t NodesToSendUp(const Harvest& harvest, const Tree& tree) const;
  static void AddSegments(Harvest& harvest, size_t group, const Segment& like, uint64_t count);
  template <class Add>
  Script RunWave(Harvest& harvest, std::span<Tree> trees, size_t tier, uint64_t used, Add add);
  Script RunSegments(Harvest& harvest, uint64_t tile_nodes);
  Script Download(const void* from, uint64_t bytes, std::string& to);
  Script Answer(Harvest& harvest, const Input& input);

  const MerkleSpec spec_;
  const bool proves_;
  const bool holds_leaves_;
  const uint32_t tier_levels_;
  std::deque<Stash> tiers_;
  bool open_tree_mutated_ = false;
  Prover prover_;
};

}  // namespace hashmesh::device
