// What the host needs to know of each Merkle scheme: its leaf rule, its empty tree, and its shape. How
// siblings are joined is in stages/merkle_schemes.h.
#pragma once

#include <absl/status/status.h>

#include <bit>
#include <string>

#include "device/pipeline.h"

namespace hashmesh::device {

// The stage that turns data into leaves. SSZ has none.
HashSpec LeafRule(MerkleScheme scheme);

// Refuses a tree that has grown to `leaves`, in words that follow the group's name.
absl::Status CheckTree(const MerkleSpec& spec, uint64_t leaves, bool closed);

// For the schemes that have one.
std::string EmptyRoot(const MerkleSpec& spec);

// The roots of SSZ's trees of zero chunks, end to end, for the depths from 0 to kMaxSszDepth.
const std::string& ZeroRoots();

// The chunk that SSZ mixes a length in as.
std::string LengthChunk(uint64_t length);

inline bool GivesProofs(const MerkleSpec& spec) { return spec.prove_all || !spec.prove.empty(); }

// How many levels lie between a level of `width` nodes and the root, before any length is mixed in.
inline uint32_t LevelsAbove(const MerkleSpec& spec, uint32_t level, uint64_t width) {
  return spec.depth ? *spec.depth - level : std::bit_width(width - 1);
}

// OpenZeppelin's tree is an array with the leaves at its end. That comes to this: the first `paired` leaves
// are joined in pairs, and go behind the others to make a level whose width is a power of two.
struct OpenZeppelinShape {
  explicit OpenZeppelinShape(uint64_t leaves) : width(std::bit_floor(leaves)), paired(2 * (leaves - width)) {}

  uint64_t width;
  uint64_t paired;
};

}  // namespace hashmesh::device
