// The ring that carries descriptors from the host to a dispatcher: one writer, one reader, loads and stores
// only.
//
// Every 64-bit word of a line holds the lap number in its low byte, so one load tells both "ready" and
// "what", in whatever order the words cross the link. The seven bytes that this displaces ride in the eighth
// word. The writer never waits: the ring is larger than all that ports can have unconsumed.
#pragma once

#include "device/node/work.h"

namespace hashmesh::device {

inline constexpr uint32_t kLineWords = 8;

HASHMESH_NODE uint8_t LapOf(const MeshView& mesh, uint64_t position) {
  return (position & mesh.ring_lines) == 0 ? 1 : 2;
}

HASHMESH_NODE Line& LineAt(const MeshView& mesh, uint32_t ring, uint64_t position) {
  return mesh.rings[uint64_t{ring} * mesh.ring_lines + (position & (mesh.ring_lines - 1))];
}

// Releases the tile's input to the `AcquirePeeked` in `ReadLines`.
HASHMESH_NODE void WriteLine(const MeshView& mesh, uint32_t ring, uint64_t position, const Tile& tile) {
  uint64_t words[kLineWords] = {};
  memcpy(words, &tile, sizeof(tile));
  Line& line = LineAt(mesh, ring, position);
  HASHMESH_UNROLL
  for (uint32_t i = 0; i < kLineWords; ++i) {
    if (i < 7) words[7] |= (words[i] & 0xff) << (8 * (i + 1));
    LinkWord<uint64_t>(line.words[i]).store((words[i] & ~uint64_t{0xff}) | LapOf(mesh, position), kRelease);
  }
}

// Reads `width` lines (a multiple of 4, at most 32) from `position`. Returns how many at the front are ready,
// and gives lane i the tile in line i.
HASHMESH_NODE uint32_t ReadLines(const MeshView& mesh, uint32_t ring, uint64_t position, uint32_t width,
                                 Work& work, Lanes<Tile>& tiles) {
  constexpr uint32_t kLinesPerLoad = kWarpLanes / kLineWords;
  constexpr uint32_t kLoads = kWarpLanes / kLinesPerLoad;
  // All loads are issued before the first is used, so they cross the link together.
  Lanes<uint64_t> loaded[kLoads];
  HASHMESH_UNROLL
  for (uint32_t load = 0; load < kLoads; ++load) {
    if (load * kLinesPerLoad >= width) break;
    loaded[load] = Map([&](uint32_t lane) {
      Line& line = LineAt(mesh, ring, position + (load * kLinesPerLoad + lane / kLineWords));
      return LinkWord<uint64_t>(line.words[lane % kLineWords]).load(kPeek);
    });
  }
  SyncLanes();
  uint32_t ready = 0;
  HASHMESH_UNROLL
  for (uint32_t load = 0; load < kLoads; ++load) {
    if (ready != load * kLinesPerLoad || ready == width) break;
    const uint32_t fresh = Ballot([&](uint32_t lane) {
      const uint64_t word = loaded[load][lane];
      work.words[2 * (load * kWarpLanes + lane)] = static_cast<uint32_t>(word);
      work.words[2 * (load * kWarpLanes + lane) + 1] = static_cast<uint32_t>(word >> 32);
      return static_cast<uint8_t>(word) == LapOf(mesh, position + ready + lane / kLineWords);
    });
    ready += CountLowOnes(fresh) / kLineWords;
  }
  if (ready == 0) return 0;
  AcquirePeeked();
  SyncLanes();
  Each([&](uint32_t lane) {
    if (lane >= ready) return;
    const uint32_t* halves = &work.words[size_t{2} * kLineWords * lane];
    const uint64_t displaced = uint64_t{halves[15]} << 32 | halves[14];
    uint32_t words[14];
    HASHMESH_UNROLL
    for (uint32_t i = 0; i < 14; ++i) {
      words[i] =
          i % 2 == 1 ? halves[i] : (halves[i] & ~0xffU) | static_cast<uint8_t>(displaced >> (4 * i + 8));
    }
    memcpy(&tiles[lane], words, sizeof(Tile));
  });
  return ready;
}

}  // namespace hashmesh::device
