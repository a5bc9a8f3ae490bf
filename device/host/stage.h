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
  // What it ends as, if it has no tile.
  Outcome outcome = Outcome::kDone;
  // Memory that the tile uses.
  std::shared_ptr<void> keep;

  // The Stage's own.
  Buffer cell;
  bool has_cell = false;
  bool posted = false;
};

class Stage {
 public:
  struct Wiring {
    Resources& resources;
    uint16_t port;
    Pipe& input;
    Pipe& output;
  };

  Stage(const Wiring& wiring, StageKind kind);
  virtual ~Stage() = default;

  // As Stream's.
  bool Advance();
  bool Watch();
  void Cancel();
  [[nodiscard]] bool Idle() const { return tasks_.empty() && inputs_.empty() && input_.Empty(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 protected:
  // Describes the next task, with at most `most_results` results. Returns false if it needs more input first.
  virtual bool Plan(Task& task, uint32_t most_results) = 0;

  // The next batch to cut, or null. It stays valid until a task that `closes_input` has ended for it.
  const Batch* TakeInput();

  // The rank of the task being planned, among all the stage's tasks.
  [[nodiscard]] uint64_t planned_tasks() const { return retired_ + tasks_.size(); }

  Resources& resources_;

 private:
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
  void DropInput();

  const StageKind kind_;
  StageTallies& tallies_;
  Pipe& input_;
  Pipe& output_;
  Port cpu_port_;
  std::optional<Port> gpu_port_;

  std::deque<Batch> inputs_;
  uint64_t unposted_records_ = 0;  // Of `inputs_`.
  uint64_t output_offset_ = 0;     // How much of the newest input's `output` is spoken for.

  std::deque<Task> tasks_;  // In order. The last `without_cell_` wait for room in the next pipe.
  size_t without_cell_ = 0;
  uint64_t retired_ = 0;           // The rank of `tasks_.front()` among all the stage's tasks.
  std::deque<uint64_t> deferred_;  // The ranks of tasks that wait for others.
  std::optional<Task> next_;       // Planned, and waiting for a slot.

  bool cancelled_ = false;
  absl::Status status_;
};

}  // namespace hashmesh::device
