// The memory of a mesh. The host's Mesh owns it, and hands nodes a MeshView. All of it starts as zeros.
#pragma once

#include <cstdint>

#include "device/node/tile.h"

namespace hashmesh::device {

// A port is one stage of one stream. These many slots are its own, so it never depends on another stream to
// make progress, and only they may hold a tile that has no cell. Port p owns the slots from p * kOwnSlots.
inline constexpr uint32_t kOwnSlots = 4;
// How many of a port's tiles may start without a cell, and how many results a tile without one may have.
inline constexpr uint32_t kCarryTiles = 2;
inline constexpr uint32_t kCarryResults = 128;

// A descriptor in a ring; see ring.h.
struct alignas(64) Line {
  uint64_t words[8];
};

// A cell of the task queue, alone in its 32-byte sector because a node polls it.
struct alignas(32) QueueCell {
  uint64_t word;
};

// A word that many nodes fight over, alone in its cache line.
struct alignas(128) HotWord {
  uint64_t word;
};

struct alignas(64) Slot {
  Tile tile;
  uint32_t handoff;  // See carry.h.
  bool resumed;      // The tile has yielded, so its Progress is valid.
};

// What a tile keeps between slices. The layout is its op's.
struct alignas(64) Progress {
  uint8_t bytes[7680];
};

struct alignas(64) Carry {
  uint8_t bytes[kCarryResults * kDigestBytes];
};

struct alignas(64) PortState {
  // Atomic. Cells of the next pipe that started tiles have yet to fill: the room that it shows.
  uint32_t open_cells;
  // Atomic, written by the port's dispatcher.
  uint32_t cancelled;
  // The dispatcher's alone: own slots whose tiles wait for room, and those whose tiles started without a
  // cell.
  uint32_t waiting_mask;
  uint32_t ahead_mask;
  // The cell that came for a tile that started without one. Published through the slot's `handoff`.
  uint8_t* late_cells[kOwnSlots];
};

// What nodes count for one kind of stage. Each only grows. All but the last four count records.
struct NodeCounters {
  uint64_t hashed;
  uint64_t carried;
  uint64_t left_carry;
  uint64_t held_back;
  uint64_t let_go;
  uint64_t cancelled;
  uint64_t stalls;
  uint64_t busy_ns;
  uint64_t tasks_queued;
  uint64_t tasks_ended;
};

// Nodes spread their counts over shards, and the host adds them up.
inline constexpr uint32_t kCounterShards = 32;
struct alignas(128) CounterShard {
  NodeCounters stages[kStageKinds];
  uint64_t notes;
};

struct Control {
  HotWord queue_head;
  HotWord queue_tail;
  HotWord paused_run;  // The dispatchers' copy of `MeshView::pause`.
};

struct MeshView {
  // Host memory that the host writes.
  Line* rings;      // ring_count * ring_lines; port p uses ring p % ring_count
  uint64_t* pause;  // the last run that must end

  // Host memory that nodes write.
  Receipt* receipts;  // for each slot

  // Device memory.
  Control* control;
  QueueCell* queue;        // queue_cells
  HotWord* ring_cursors;   // for each ring: how many lines are consumed
  uint64_t* tickets;       // for each node, across a pause
  Slot* slots;             // for each slot
  Progress* progress;      // for each slot
  Carry* carries;          // for each own slot
  PortState* ports;        // for each port
  CounterShard* counters;  // kCounterShards

  uint32_t ring_count;
  uint32_t ring_lines;   // A power of two, and more than can be unconsumed at once.
  uint32_t queue_cells;  // A power of two, and more than there are slots and nodes.
  uint64_t run;          // Counts from 1, and grows each time the nodes start.
};

}  // namespace hashmesh::device
