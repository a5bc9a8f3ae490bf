// The hash functions that a mesh runs.
//
// Each one's rounds are a template over a word type W: an integer on a GPU lane, a vector of integers on the
// CPU. A type that describes a function has
//
//   Word, kBlockBytes, kBigEndian   what a block is made of
//   kStateWords, Start(state)       the state, whose first 32 bytes end up as the digest
//   Blocks(size)                    how many blocks a message of that size fills once it is padded
//   Pad(block, index, size)         pads block `index`, which holds the message's bytes and then zeros
//   HashShort<kBytes>(in, digest)   hashes a message of 32 or 64 bytes that is already in words
//
// and, if it takes its blocks one after another, Absorb(state, block).
#pragma once

#include <cstdint>

namespace hashmesh::device {

inline constexpr uint32_t kDigestBytes = 32;

// sha256d is SHA-256 applied twice.
enum class Algorithm : uint8_t { kSha256, kSha3, kKeccak, kBlake3 };

// How a digest is read as a number.
enum class ByteOrder : uint8_t { kBigEndian, kLittleEndian };

enum class MerkleScheme : uint8_t { kBitcoin, kRfc6962, kSsz, kOpenZeppelin };

}  // namespace hashmesh::device
