// The schemes, as policies of the tree engine in merkle.h. Each has
//
//   Hash                    the function, for its words and their byte order
//   kLone                   what becomes of a node with no right sibling
//   kSortsPairs             whether the smaller of two siblings goes first
//   kFlagsTwins             whether two equal siblings mark the tree as mutated
//   Join(children, parent)  the parent of two siblings
//
// Their rules for leaves, for empty trees and for a tree's shape are the host's; see host/merkle_stage.h.
#pragma once

#include "device/hash/keccak.h"
#include "device/hash/sha256.h"

namespace hashmesh::device {

enum class Lone : uint8_t { kPairsWithItself, kRises, kPairsWithZeros };

struct BitcoinScheme {
  using Hash = Sha256;
  static constexpr Lone kLone = Lone::kPairsWithItself;
  static constexpr bool kSortsPairs = false;
  static constexpr bool kFlagsTwins = true;

  template <class W>
  HASHMESH_NODE static void Join(const W* children, W* parent) {
    Sha256::HashShort<64>(children, parent);
    Sha256::HashShort<32>(parent, parent);
  }
};

struct Rfc6962Scheme {
  using Hash = Sha256;
  static constexpr Lone kLone = Lone::kRises;
  static constexpr bool kSortsPairs = false;
  static constexpr bool kFlagsTwins = false;

  // The byte 1, and then the children.
  template <class W>
  HASHMESH_NODE static void Join(const W* children, W* parent) {
    W block[16];
    HASHMESH_UNROLL
    for (int i = 0; i < 16; ++i) block[i] = (i == 0 ? W{} + 1U : children[i - 1]) << 24 | children[i] >> 8;
    W last[16] = {children[15] << 24 | 0x800000U};
    last[15] += 65U * 8;
    Sha256::Start(parent);
    Sha256::Absorb(parent, block);
    Sha256::Absorb(parent, last);
  }
};

struct SszScheme {
  using Hash = Sha256;
  static constexpr Lone kLone = Lone::kPairsWithZeros;
  static constexpr bool kSortsPairs = false;
  static constexpr bool kFlagsTwins = false;

  template <class W>
  HASHMESH_NODE static void Join(const W* children, W* parent) {
    Sha256::HashShort<64>(children, parent);
  }
};

struct OpenZeppelinScheme {
  using Hash = Keccak;
  static constexpr Lone kLone = Lone::kRises;  // Its shape leaves no node alone.
  static constexpr bool kSortsPairs = true;
  static constexpr bool kFlagsTwins = false;

  template <class W>
  HASHMESH_NODE static void Join(const W* children, W* parent) {
    Keccak(Algorithm::kKeccak).HashShort<64>(children, parent);
  }
};

}  // namespace hashmesh::device
