// The host's half of a stage: it cuts batches into tiles, gives those cells of the next pipe, and passes
// their results on in order, whichever device made them and whenever. A kind of stage supplies the cutting,
// in `Plan`. Its stream's thread calls it.
//
// When the next pipe is full, a few more tiles are posted without cells. The nodes decide what becomes of
// those (the carry, or a stall), and each gets a doorbell when its cell comes.
#pragma once

#include <deque>

#include "device/host/pipe.h"
#include "device/host/port.h"

namespace hashmesh::device {

// A tile, or with no `device` a mere place in the order.
struct Task {
  Tile tile{};
  std::optional<Device> device;
  Load load = Load::kLink;
  // It is posted only when these many tasks just before it have ended.
  uint64_t waits_for = 0;
  // How many results the stage expects to give from here to the end of the batch.
  uint64_t expected_results = 0;
  // It is the last to need the oldest batch that the stage holds.
  bool closes_input = false;
  // If it has no tile, it may fail the stream when its turn comes.
  absl::Status failure;
  // What goes into the next pipe. The Stage fills in the cell, and sets `emitted` to that if the task
  // `emits`.
  Results results;
  bool emits = false;
  // Memory that the tile uses.
  std::shared_ptr<void> keep;

  bool posted = false;  // The Stage's own.
};

class Stage {
 public:
  struct Wiring {
    Resources& resources;
    uint16_t port;
    Pipe& input;
    Pipe& output;
    bool gives_last_positions;  // Only hash stages follow.
  };

  Stage(const Wiring& wiring, StageKind kind);
  virtual ~Stage() = default;

  // As Stream's.
  bool Advance();
  bool Watch();
  void Cancel();
  [[nodiscard]] bool Idle() const { return tasks_.empty() && input_.Empty(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 protected:
  // Describes the next task, with at most `most_results` results. Returns false if it needs more input first.
  virtual bool Plan(Task& task, uint32_t most_results) = 0;

  // Sees each task that has ended, in order, and may fail the stream before its results are passed on.
  virtual absl::Status Review(const Task& task, Receipt receipt);

  // The next batch to cut, or null. It stays valid until a task that `closes_input` has ended for it.
  const Batch* TakeInput();

  // Of the batches that it has taken and not yet released.
  [[nodiscard]] uint64_t held_bytes() const { return held_bytes_; }

  // The oldest batch that no planned task closes.
  [[nodiscard]] const Batch& UnclosedInput() const { return input_.Taken(planned_closes_); }

  // Once raised, the stage is at the barrier until every task has ended.
  void RaiseBarrier() { barrier_ = true; }
  bool AtBarrier();

  // Whether the tasks from that rank on have ended, whatever has become of those before. Until they have,
  // `Plan` must ask again each time.
  bool EndedFrom(uint64_t rank);

  // Raises the barrier, and keeps it up until the returned function has been called, from any thread.
  // `Awaited` is then what it was called with.
  std::function<void(absl::Status)> Await();
  [[nodiscard]] const absl::Status& Awaited() const { return awaited_->status; }

  // While the stage is shielded, a cancellation waits. The next pipe must have room, or it could wait for
  // ever.
  void Shield(bool shielded) { shielded_ = shielded; }
  // Called once the stage is cancelled and no tile is left.
  virtual void OnDrained() {}

  // The sum of the receipts' values since the last call.
  uint64_t TakeValues() { return std::exchange(values_, 0); }
  [[nodiscard]] bool OutputHasRoom() const { return output_.HasRoom(); }

  // For the counters: records that will not be passed on, and ones that will be and did not come in.
  void Consume(uint64_t records);
  void Make(uint64_t records);

  [[nodiscard]] size_t InputBytes() const { return input_.capacity_bytes(); }
  [[nodiscard]] bool FeedsSink() const { return output_.kind() == PipeKind::kSink; }
  [[nodiscard]] bool gives_last_positions() const { return gives_last_positions_; }

  static absl::Status BadSizes();

  [[nodiscard]] size_t open_tasks() const { return tasks_.size(); }
  // The rank of the task being planned, among all the stage's tasks.
  [[nodiscard]] uint64_t planned_tasks() const { return retired_ + tasks_.size(); }

  Resources& resources_;

 private:
  struct Wait {
    absl::Status status;
    std::atomic<bool> over = false;
  };

  [[nodiscard]] size_t LastToWatch() const;
  Port& PortOf(const Task& task) { return task.device == Device::kCuda ? *gpu_port_ : cpu_port_; }
  std::optional<Receipt> Ended(const Task& task);
  bool Retire();
  void PassOn(Task& task);
  bool OfferCells();
  bool PostDeferred();
  bool Cut();
  bool PlanNext();
  bool FindCell(Task& task);
  void Post(Task& task);
  void Fail(const absl::Status& failure);
  void DropInput();

  const StageKind kind_;
  const bool gives_last_positions_;
  StageTallies& tallies_;
  Pipe& input_;
  Pipe& output_;
  Port cpu_port_;
  std::optional<Port> gpu_port_;

  uint64_t unposted_records_ = 0;  // Of the batches that it has taken.
  uint64_t held_bytes_ = 0;
  size_t planned_closes_ = 0;
  uint64_t output_offset_ = 0;  // How much of the answer's `output` is spoken for.

  Fifo<Task> tasks_;  // In order. The last `without_cell_` wait for room in the next pipe, and the one
  // behind them, if it is there, for a slot.
  size_t without_cell_ = 0;
  uint64_t retired_ = 0;            // The rank of `tasks_.front()` among all the stage's tasks.
  std::deque<uint64_t> deferred_;   // The ranks of tasks that wait for others.
  std::optional<uint64_t> wanted_;  // The rank of the task that `EndedFrom` waits for.

  const uint16_t port_;
  uint64_t values_ = 0;
  std::shared_ptr<Wait> awaited_;
  bool barrier_ = false;
  bool shielded_ = false;
  bool cancel_due_ = false;
  bool cancelled_ = false;
  absl::Status status_;
};

}  // namespace hashmesh::device
