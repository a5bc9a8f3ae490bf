// A tile: the work that one node does in one go, as the host describes it, and the word in which the node
// answers.
#pragma once

#include <cstdint>

#include "device/hash/algorithm.h"

namespace hashmesh::device {

// The kinds of stage that counters are kept for.
enum class StageKind : uint8_t { kHash, kBelow, kSmallest, kSort, kMerkle, kLoad };
inline constexpr uint32_t kStageKinds = 6;

// What a node does with a tile. The file that runs each one says what it makes of the tile's fields.
enum class Op : uint8_t {
  kHashRows,     // stages/hash_rows.h
  kHashSubtree,  // stages/hash_rows.h
  kHashSerial,   // stages/hash_serial.h
  kJoinSubtrees  // stages/hash_serial.h
};

// What the host tells a mesh about a port.
enum class Note : uint8_t {
  kTile,    // A new tile. It has no `output` if the next pipe has no cell for it yet.
  kRoom,    // The doorbell: the next pipe now has a cell, `output`, for the tile in `slot`.
  kCancel,  // End the port's tiles as soon as possible.
  kReset    // The cancelled port has no tile left, and goes to another stream.
};

struct Tile {
  uint16_t slot;     // Where the mesh keeps the tile until it ends.
  uint16_t port;     // The stage of a stream that it belongs to.
  uint16_t results;  // How many records it passes to the next pipe.
  uint16_t count;    // How many items it reads.
  Note note;
  uint8_t turn;  // Differs from that of the slot's last tile.
  StageKind stage;
  Op op;
  Algorithm algorithm;
  uint8_t flags;
  uint8_t* output;
  const uint8_t* input;
  const uint32_t* sizes;
  union {
    void* state;
    uint64_t index;
  };
  uint32_t input_bytes;
  uint32_t rounds;
};
static_assert(sizeof(Tile) == 56);

enum class Outcome : uint8_t {
  kDone,
  kYield,  // The slice is over, and the tile's progress is saved. Never reaches the host.
  kCancelled,
  kBadSizes  // The sizes do not add up to `input_bytes`: the client changed them.
};

// Written by the node that ends a tile, in one store.
struct alignas(4) Receipt {
  uint8_t turn;
  Outcome outcome;
  uint16_t value;  // The op's to define.
};

}  // namespace hashmesh::device
