// What the host and the nodes agree on about hash tiles.
#pragma once

#include <cstdint>

namespace hashmesh::device {

// The most BLAKE3 chunks that a row of messages may have.
inline constexpr uint32_t kBlake3RowChunks = 128;
// A longer BLAKE3 message is cut into subtrees of this size, which any node may hash.
inline constexpr uint32_t kSubtreeBytes = 64 * 1024;

// Tile::flags of a piece of a message: it is not the first piece, and it is not the last.
inline constexpr uint8_t kPieceResumes = 1;
inline constexpr uint8_t kPieceContinues = 2;

}  // namespace hashmesh::device
