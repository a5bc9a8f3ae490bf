// A stream: an inbox, the stages of a pipeline, and a sink.
//
// One thread at a time may call it, and no call blocks. Nothing moves between its pipes except in `Advance`:
//
//   while (stream.HasRoom() && more) stream.Submit(next batch);
//   stream.Advance();
//   while (auto results = stream.Take()) ...
//
// A caller either repeats that, or ends each round with `Watch` and starts the next when its listener is
// called. A caller that stops taking fills the sink, stalls the stages, and finds no room in the inbox.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>

#include <chrono>
#include <memory>
#include <optional>

#include "device/batch.h"
#include "device/pipeline.h"

namespace hashmesh::device {

class Pipe;
class Stage;
struct Resources;

class Listener {
 public:
  virtual ~Listener() = default;
  // Called on a thread of the engine, perhaps for nothing. It may call the stream, and must not block.
  virtual void OnProgress() = 0;
};

class Stream {
 public:
  // Use Engine::Open.
  Stream(Resources& resources, const Pipeline& pipeline, absl::InlinedVector<uint16_t, 2> ports);
  // Cancels, and blocks until idle.
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  [[nodiscard]] bool HasRoom() const;
  // The batch's bytes must not change until it is answered. If they do, only its own digests are spoiled.
  void Submit(Batch batch);

  // Passes on finished tiles and starts new ones. Returns whether anything moved.
  bool Advance();

  // Advances until the stream is idle, for at most `budget`, and returns whether it is. For work that takes
  // less time than waking a thread.
  bool Linger(std::chrono::nanoseconds budget);

  // The oldest results in the sink, which has that much more room at the next `Advance`.
  std::optional<Batch> Take();

  // Asks for a call to the listener when `Advance` has more to do. Returns false if it already has. A stream
  // that is idle or stalled gets no call: it is the caller's turn.
  [[nodiscard]] bool Watch();

  // Drops everything. Nodes may use the batches' memory until the stream is idle, a slice or two later.
  void Cancel();

  // Whether every submitted batch has reached the sink, failed or been dropped.
  [[nodiscard]] bool Idle() const;

  // Once a batch fails, the later ones are dropped. The answers before it still arrive whole.
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  Resources& resources_;
  absl::InlinedVector<uint16_t, 2> ports_;
  // Stage i reads pipe i and writes pipe i + 1.
  absl::InlinedVector<std::unique_ptr<Pipe>, 2> pipes_;
  absl::InlinedVector<std::unique_ptr<Stage>, 1> stages_;
  size_t failed_stage_ = 0;
  absl::Status status_;
};

}  // namespace hashmesh::device
