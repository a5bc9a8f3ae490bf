// The carry: where the results of a tile that started without a cell wait for one.
//
// Two things must happen before such a tile ends, in either order: its worker finishes it, and its dispatcher
// learns its fate (a cell, or cancellation). Each sets a bit in the slot's `handoff`, and whichever comes
// second ends the tile. So nobody waits, and no node holds the results meanwhile.
#pragma once

#include "device/node/node.h"

namespace hashmesh::device {

inline constexpr uint32_t kHandoffComputed = 1;
inline constexpr uint32_t kHandoffRoom = 2;
inline constexpr uint32_t kHandoffDropped = 4;

// Sets `bit`, and ends the tile if that completes the pair. Each side releases what it wrote (the results, or
// the late cell) to the other.
template <class Backend>
HASHMESH_NODE void HandOff(const Node<Backend>& node, const Tile& tile, uint32_t bit) {
  const MeshView& mesh = node.mesh;
  const uint32_t before = Once([&] {
    const uint32_t bits = Atomic<uint32_t>(mesh.slots[tile.slot].handoff).fetch_or(bit, kAcquireRelease);
    if (bit == kHandoffComputed && bits == 0) node.Count(tile, &NodeCounters::carried, tile.results);
    if (bits == kHandoffComputed) node.Count(tile, &NodeCounters::left_carry, tile.results);
    return bits;
  });
  if (before == 0) return;
  const bool room = ((before | bit) & kHandoffRoom) != 0;
  if (room) {
    CopyBytes(mesh.ports[tile.port].late_cells[tile.slot % kOwnSlots], mesh.carries[tile.slot].bytes,
              tile.results * kDigestBytes);
  }
  node.End(tile, {room ? Outcome::kDone : Outcome::kCancelled});
}

// For one lane to call.
HASHMESH_NODE bool IsInCarry(const MeshView& mesh, uint32_t slot) {
  return Atomic<uint32_t>(mesh.slots[slot].handoff).load(kRelaxed) == kHandoffComputed;
}

}  // namespace hashmesh::device
