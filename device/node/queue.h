// The mesh's task queue, in device memory: first in, first out, many producers and consumers. A task is a
// slot whose tile can run. A consumer draws a ticket and then watches that ticket's cell alone, so waiting
// nodes do not contend. The queue has more cells than there are slots, so it is never full.
#pragma once

#include "device/node/work.h"

namespace hashmesh::device {

// Tickets count from 1. A full cell holds its ticket above the slot's 16 bits, and an empty one 0.
inline constexpr uint64_t kNoTicket = 0;
inline constexpr uint32_t kNoSlot = ~0U;

HASHMESH_NODE Atomic<uint64_t> CellOf(const MeshView& mesh, uint64_t ticket) {
  return Atomic<uint64_t>(mesh.queue[ticket & (mesh.queue_cells - 1)].word);
}

// Queues the slots of the lanes in `mask`, in lane order. Releases what the warp wrote to `TakeTask`.
template <class SlotOf>
HASHMESH_NODE void QueueTasks(const MeshView& mesh, uint32_t mask, SlotOf slot_of) {
  const uint64_t before = Once(
      [&] { return Atomic<uint64_t>(mesh.control->queue_tail.word).fetch_add(CountOnes(mask), kRelaxed); });
  // A second round is needed only if a node that drew the same cell a whole lap ago has not emptied it yet.
  for (uint32_t left = mask; left != 0;) {
    left = Ballot([&](uint32_t lane) {
      if (!HasLane(left, lane)) return false;
      const uint64_t ticket = before + 1 + RankIn(mask, lane);
      uint64_t empty = 0;
      return !CellOf(mesh, ticket)
                  .compare_exchange_strong(empty, ticket << 16 | slot_of(lane), kRelease, kRelaxed);
    });
  }
}

HASHMESH_NODE void QueueTask(const MeshView& mesh, uint16_t slot) {
  QueueTasks(mesh, 1, [&](uint32_t /*lane*/) { return slot; });
}

// Draws the next ticket, even if its task is yet to come. For nodes that never sleep.
HASHMESH_NODE uint64_t DrawTicket(const MeshView& mesh) {
  return Once([&] { return Atomic<uint64_t>(mesh.control->queue_head.word).fetch_add(1, kRelaxed) + 1; });
}

// Draws the next ticket only if its task is queued. For nodes that sleep, and so must hold no ticket when
// idle.
HASHMESH_NODE uint64_t DrawTicketIfDue(const MeshView& mesh) {
  return Once([&] {
    const Atomic<uint64_t> head(mesh.control->queue_head.word);
    uint64_t drawn = head.load(kRelaxed);
    while (drawn < Atomic<uint64_t>(mesh.control->queue_tail.word).load(kRelaxed)) {
      if (head.compare_exchange_weak(drawn, drawn + 1, kRelaxed)) return drawn + 1;
    }
    return kNoTicket;
  });
}

// The slot of the ticket's task, which uses the ticket up, or kNoSlot if it has not come.
HASHMESH_NODE uint32_t TakeTask(const MeshView& mesh, uint64_t ticket) {
  return Once([&] {
    const uint64_t word = CellOf(mesh, ticket).load(kPeek);
    if (word == 0 || (word & ~uint64_t{0xffff}) != ticket << 16) return kNoSlot;
    AcquirePeeked();
    CellOf(mesh, ticket).store(0, kRelaxed);
    return static_cast<uint32_t>(word & 0xffff);
  });
}

}  // namespace hashmesh::device
