// The dispatcher reads one ring and decides which tiles start. One node at a time runs it for a ring, and all
// of a port's notes travel in one ring, so it needs no lock for a port's state.
//
// A tile that comes with a cell starts. One that comes without starts only while the next pipe still shows
// room and the port's carry is empty; otherwise it waits in its slot, in no queue, and the port is stalled.
#pragma once

#include "device/node/carry.h"
#include "device/node/queue.h"
#include "device/node/ring.h"

namespace hashmesh::device {

template <class Backend>
class Dispatcher {
 public:
  HASHMESH_NODE Dispatcher(const Node<Backend>& node, uint32_t ring)
      : node_(node), mesh_(node.mesh), ring_(ring), cursor_(mesh_.ring_cursors[ring].word) {}

  // Handles the notes that are ready. Returns whether there were any.
  HASHMESH_NODE bool Poll() {
    Lanes<Tile> tiles{};
    const uint32_t ready = ReadLines(mesh_, ring_, cursor_, width_, node_.work, tiles);
    // An idle ring is read narrowly, to leave the link to the payload.
    width_ =
        ready == width_ ? kWarpLanes : Min(kWarpLanes, (2 * ready + kIdleWidth) / kIdleWidth * kIdleWidth);
    if (ready == 0) return false;
    const uint32_t with_cells = Ballot([&](uint32_t lane) {
      return lane < ready && tiles[lane].note == Note::kTile && tiles[lane].has_cell;
    });
    for (uint32_t next = 0; next < ready;) {
      const uint32_t run = CountLowOnes(with_cells >> next);
      if (run == 0) {
        Handle(Broadcast(tiles, next++));
      } else {
        Start((~0U >> (kWarpLanes - run)) << next, [&](uint32_t lane) { return tiles[lane]; });
        next += run;
      }
    }
    cursor_ += ready;
    Once([&] {
      mesh_.ring_cursors[ring_].word = cursor_;
      Atomic<uint64_t>(node_.Shard().notes).fetch_add(ready, kRelaxed);
    });
    return true;
  }

  // Passes the host's wish to pause on to the other nodes, which do not read across the link.
  HASHMESH_NODE void RelayPause() const {
    Once([&] {
      if (LinkWord<uint64_t>(*mesh_.pause).load(kRelaxed) < mesh_.run) return;
      Atomic<uint64_t>(mesh_.control->paused_run.word).store(mesh_.run, kRelaxed);
    });
  }

 private:
  static constexpr uint32_t kIdleWidth = 4;

  template <class TileOf>
  HASHMESH_NODE void Start(uint32_t mask, TileOf tile_of) const {
    SyncLanes();
    Each([&](uint32_t lane) {
      if (!HasLane(mask, lane)) return;
      const Tile tile = tile_of(lane);
      mesh_.slots[tile.slot] = {tile, 0, false};
      if (tile.has_cell) Atomic<uint32_t>(mesh_.ports[tile.port].open_cells).fetch_add(1, kRelaxed);
      node_.Count(tile, &NodeCounters::tasks_queued, 1);
    });
    QueueTasks(mesh_, mask, [&](uint32_t lane) { return tile_of(lane).slot; });
    node_.backend.TasksQueued(CountOnes(mask));
  }

  HASHMESH_NODE void Handle(const Tile& note) const {
    PortState& port = mesh_.ports[note.port];
    if (note.note == Note::kTile) {
      AdmitWithoutCell(port, note);
    } else if (note.note == Note::kRoom) {
      Settle(port, note.slot, note);
    } else {
      Once([&] { Atomic<uint32_t>(port.cancelled).store(note.note == Note::kCancel ? 1 : 0, kRelaxed); });
      for (uint32_t own = 0; own < kOwnSlots; ++own) Settle(port, note.port * kOwnSlots + own, note);
    }
  }

  HASHMESH_NODE void AdmitWithoutCell(PortState& port, const Tile& tile) const {
    const bool starts = Once([&] {
      const uint32_t bit = 1U << (tile.slot % kOwnSlots);
      if (MayRunAhead(port, tile)) {
        port.ahead_mask |= bit;
        return true;
      }
      if (port.waiting_mask == 0) node_.Count(tile, &NodeCounters::stalls, 1);
      node_.Count(tile, &NodeCounters::held_back, tile.results);
      port.waiting_mask |= bit;
      mesh_.slots[tile.slot].tile = tile;
      return false;
    });
    if (starts) Start(1, [&](uint32_t /*lane*/) { return tile; });
  }

  HASHMESH_NODE bool MayRunAhead(PortState& port, const Tile& tile) const {
    if (port.waiting_mask != 0 || CountOnes(port.ahead_mask) == kCarryTiles) return false;
    for (uint32_t own = 0; own < kOwnSlots; ++own) {
      if ((port.ahead_mask >> own & 1) != 0 && IsInCarry(mesh_, tile.port * kOwnSlots + own)) return false;
    }
    return tile.results != 0 && Atomic<uint32_t>(port.open_cells).load(kRelaxed) != 0;
  }

  // If the slot's tile has no cell, gives it the one that a doorbell brings, or else cancels it. Carried
  // results are passed on here and now, and so before any later tile of the port starts.
  HASHMESH_NODE void Settle(PortState& port, uint32_t slot, const Tile& note) const {
    const bool room = note.note == Note::kRoom;
    const uint32_t bit = 1U << (slot % kOwnSlots);
    const bool waiting = (port.waiting_mask & bit) != 0;
    if (!waiting && (port.ahead_mask & bit) == 0) return;
    Tile tile = mesh_.slots[slot].tile;
    Once([&] {
      if (waiting) node_.Count(tile, &NodeCounters::let_go, tile.results);
      port.waiting_mask &= ~bit;
      port.ahead_mask &= ~bit;
      port.late_cells[slot % kOwnSlots] = note.output;
    });
    if (!waiting) {
      HandOff(node_, tile, room ? kHandoffRoom : kHandoffDropped);
    } else if (!room) {
      node_.End(tile, {Outcome::kCancelled});
    } else {
      tile.output = note.output;
      tile.has_cell = true;
      Start(1, [&](uint32_t /*lane*/) { return tile; });
    }
  }

  const Node<Backend>& node_;
  const MeshView& mesh_;
  uint32_t ring_;
  uint64_t cursor_;
  uint32_t width_ = kIdleWidth;
};

}  // namespace hashmesh::device
