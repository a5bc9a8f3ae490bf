// A pipe: a bounded queue of batches between two steps of a stream. Its stream's thread calls it.
//
// The producer is given cells, in order, while the pipe has room. It pushes them once nodes have filled them,
// and the consumer takes them and later releases them, which makes room again. Cells are cut from the arenas
// as they are needed, so an idle pipe holds no memory. If the arenas are full, a pipe falls back on a reserve
// of its own, one tile at a time: it slows down, but never waits for another stream.
#pragma once

#include <optional>

#include "device/host/fifo.h"
#include "device/host/resources.h"

namespace hashmesh::device {

// What one task adds to a pipe. The fields are as in Batch.
struct Results {
  Buffer cell;
  Buffer positions;
  Buffer emitted;
  std::shared_ptr<const Marks> marks;
  bool ends_answer = false;
};

class Pipe {
 public:
  // `port` is the producer's, or the consumer's for an inbox. If the producer `emits`, the host reads the
  // cells too. `accepted` counts the records that enter, if set.
  Pipe(Resources& resources, PipeKind kind, uint16_t port, bool emits, Tally* accepted);
  ~Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  [[nodiscard]] PipeKind kind() const { return kind_; }
  // It shows room while it holds less, so it may end up over by one batch. Bytes from `Engine::Share` do not
  // count.
  [[nodiscard]] size_t capacity_bytes() const { return capacity_bytes_; }
  [[nodiscard]] Arena& ArenaFor(Device writer) const;
  [[nodiscard]] bool HasRoom() const {
    return queue_.size() < kMostBatches && used_bytes_ < capacity_bytes_ && mark_bytes_ < kMostMarkBytes;
  }
  [[nodiscard]] bool Empty() const { return queue_.empty(); }

  // Cells of `size` bytes that `writer`'s nodes can reach, or no data if the pipe has no room. `expected` is
  // how many bytes the producer is about to ask for, these included, so that they can lie end to end.
  Buffer Reserve(size_t size, size_t expected, Device writer);

  // Queues filled cells and what travels beside them. Where they follow the last batch in memory, they join
  // it. Otherwise the new batch is returned, for the rest to be filled in.
  Batch* Push(Results& results);
  // Queues a batch that lies in memory of its own.
  void Admit(Batch&& batch);

  // The next batch, or null. It stays in the pipe, and takes up room, until it is released. That goes oldest
  // first.
  Batch* Take() { return taken_ < queue_.size() ? &queue_[taken_++] : nullptr; }
  [[nodiscard]] const Batch& Taken(size_t index) const { return queue_[index]; }
  // Moves the batch to `to`, if that is set.
  void Release(std::optional<Batch>* to = nullptr);

 private:
  static constexpr size_t kMostBatches = 512;
  // Marks lie in the host's memory, so they get far less of a large pipe than cells do.
  static constexpr size_t kMostMarkBytes = size_t{4} << 20;

  void SetCapacity();
  Buffer AllocateChunk(size_t size, Device writer);
  bool MergeIntoLast(const Results& results);
  void Charge(ptrdiff_t bytes);

  Resources& resources_;
  const PipeKind kind_;
  const bool on_device_;  // Its cells stay in the main device's memory.
  size_t capacity_bytes_ = 0;
  PipeTallies& tallies_;
  Tally* const accepted_;

  Fifo<Batch> queue_;
  size_t taken_ = 0;
  size_t mark_bytes_ = 0;
  size_t used_bytes_ = 0;  // Reserved or admitted, and not released.

  std::array<Buffer, 2> chunks_;  // For each device: memory that is allocated, and not yet cut into cells.
  uint8_t* const reserve_;
  bool reserve_in_use_ = false;
};

}  // namespace hashmesh::device
