// A pipe: a bounded queue of batches between two steps of a stream. Its stream's thread calls it.
//
// The producer is given cells, in order, while the pipe has room. It pushes them once nodes have filled them,
// and the consumer takes them and later releases them, which makes room again. Cells are cut from the arenas
// as they are needed, so an idle pipe holds no memory. If the arenas are full, a pipe falls back on a reserve
// of its own, one tile at a time: it slows down, but never waits for another stream.
#pragma once

#include <deque>
#include <optional>

#include "device/host/resources.h"

namespace hashmesh::device {

class Pipe {
 public:
  struct Limits {
    size_t bytes;
    size_t batches;
    bool emits = false;  // The host will read its cells.
  };

  // `port` is the producer's, or the consumer's for an inbox. `accepted` counts the records that enter, if
  // set.
  Pipe(Resources& resources, PipeKind kind, uint16_t port, Limits limits, Tally* accepted);
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  [[nodiscard]] PipeKind kind() const { return kind_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] Arena& ArenaFor(Device writer) const;
  [[nodiscard]] bool HasRoom() const { return batches_ < limits_.batches && used_bytes_ < limits_.bytes; }
  [[nodiscard]] bool Empty() const { return queue_.empty(); }

  // Cells of `size` bytes that `writer`'s nodes can reach, or no data if the pipe has no room. `expected` is
  // how many bytes the producer is about to ask for, these included, so that they can lie end to end.
  Buffer Reserve(size_t size, size_t expected, Device writer);

  // Queues a batch of reserved cells. One that follows the last in memory is merged into it.
  void Push(Batch batch);
  // Queues a batch that lies in memory of its own.
  void Admit(Batch batch);

  std::optional<Batch> Take();
  void Release(const Batch& batch);

 private:
  Buffer AllocateChunk(size_t size, Device writer);
  bool MergeIntoLast(const Batch& batch);
  void Charge(ptrdiff_t bytes);

  Resources& resources_;
  const PipeKind kind_;
  const Limits limits_;
  PipeTallies& tallies_;
  Tally* const accepted_;

  std::deque<Batch> queue_;
  size_t batches_ = 0;     // Pushed, and not released.
  size_t used_bytes_ = 0;  // Reserved or admitted, and not released.

  std::array<Buffer, 2> chunks_;  // For each device: memory that is allocated, and not yet cut into cells.
  uint8_t* const reserve_;
  bool reserve_in_use_ = false;
};

}  // namespace hashmesh::device
