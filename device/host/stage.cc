#include "device/host/stage.h"

#include "common/status.h"
#include "device/check.h"

namespace hashmesh::device {
namespace {

constexpr size_t kLookAhead = 4;

}  // namespace

Stage::Stage(const Wiring& wiring, StageKind kind)
    : resources_(wiring.resources),
      kind_(kind),
      gives_last_positions_(wiring.gives_last_positions),
      tallies_(resources_.ports[wiring.port].stages[static_cast<int>(kind)]),
      input_(wiring.input),
      output_(wiring.output),
      cpu_port_(*resources_.cpu, wiring.port),
      port_(wiring.port) {
  if (resources_.gpu != nullptr) gpu_port_.emplace(*resources_.gpu, wiring.port);
}

bool Stage::Advance() {
  bool moved = Retire();
  if (!cancelled_) {
    moved |= OfferCells();
    moved |= Cut();
    moved |= PostDeferred();
  }
  if (cancel_due_ && !cancelled_) Cancel();
  if (cancelled_) DropInput();
  if (gpu_port_) gpu_port_->Flush();
  cpu_port_.Flush();
  return moved;
}

std::optional<Receipt> Stage::Ended(const Task& task) {
  if (task.posted) return PortOf(task).Ended(task.tile);
  if (!task.device || cancelled_) return Receipt{};
  return std::nullopt;
}

bool Stage::Retire() {
  const uint64_t before = retired_;
  for (; !tasks_.empty() && (tasks_.front().tile.has_cell || cancelled_); tasks_.pop_front(), ++retired_) {
    Task& task = tasks_.front();
    const std::optional<Receipt> receipt = Ended(task);
    if (!receipt) break;
    // Nodes have just written the receipts, so each is a cache miss.
    if (tasks_.size() > kLookAhead) PortOf(tasks_[kLookAhead]).Prefetch(tasks_[kLookAhead].tile);
    if (task.device) PortOf(task).GiveBack(task.tile, task.posted);
    values_ += receipt->value;
    if (!task.failure.ok()) Fail(task.failure);
    if (const absl::Status status = Review(task, *receipt); !status.ok()) Fail(status);
    if (!cancelled_) PassOn(task);
  }
  return retired_ != before;
}

absl::Status Stage::Review(const Task& /*task*/, Receipt receipt) {
  return receipt.outcome == Outcome::kBadSizes ? BadSizes() : absl::OkStatus();
}

void Stage::PassOn(Task& task) {
  Results& results = task.results;
  if (task.emits) results.emitted = results.cell;
  if (task.closes_input) {
    const Batch& input = input_.Taken(0);
    results.ends_answer = input.ends_answer;
    if (input.emitted.size != 0) results.emitted = input.emitted;
  }
  if (results.cell.size != 0 || results.ends_answer || results.emitted.size != 0 ||
      results.marks != nullptr) {
    if (Batch* batch = output_.Push(results); batch != nullptr && !FeedsSink()) {
      batch->output = input_.Taken(0).output;
      batch->positions_output = input_.Taken(0).positions_output;
    }
  }
  if (task.closes_input) {
    held_bytes_ -= input_.Taken(0).data.size;
    input_.Release();
    --planned_closes_;
  }
}

bool Stage::OfferCells() {
  const size_t before = without_cell_;
  for (; without_cell_ != 0; --without_cell_) {
    Task& task = tasks_[tasks_.size() - without_cell_];
    if (!FindCell(task)) break;
    if (task.posted) PortOf(task).PostRoom(task.tile);
  }
  return without_cell_ != before;
}

bool Stage::Cut() {
  const size_t before = tasks_.size();
  while (tasks_.Next() || PlanNext()) {
    Task& task = *tasks_.Next();
    if (!task.tile.has_cell && without_cell_ == 0) FindCell(task);
    // Only a tile that the carry could hold goes to the nodes without a cell.
    if (!task.tile.has_cell && task.tile.results > kCarryResults) break;
    if (!task.tile.has_cell && !task.device) {
      // Only nodes count stalls, so a mere place in the order waits with them, as a tile that does nothing.
      task.device = resources_.MainDevice();
      task.tile.op = Op::kZero;
      task.tile.copy = {};
    }
    if (task.device && !PortOf(task).TakeSlot(task.tile, task.load, task.tile.has_cell)) break;
    if (task.waits_for != 0) {
      deferred_.push_back(planned_tasks());
    } else if (task.device) {
      Post(task);
    }
    without_cell_ += task.tile.has_cell ? 0 : 1;
    tasks_.Commit();
  }
  return tasks_.size() != before;
}

bool Stage::PlanNext() {
  if (cancel_due_ && !shielded_) return false;
  // Nothing is planned past a task that is bound to fail.
  if (!tasks_.empty() && !tasks_.back().failure.ok()) return false;
  Task& task = tasks_.Next().emplace();
  if (!Plan(task, without_cell_ == 0 && output_.HasRoom() ? UINT16_MAX : kCarryResults)) {
    tasks_.Next().reset();
    return false;
  }
  task.tile.stage = kind_;
  if (FeedsSink() && task.tile.results != 0 && UnclosedInput().output.data != nullptr) {
    const size_t size = size_t{task.tile.results} * kDigestBytes;
    Check(output_offset_ + size <= UnclosedInput().output.size, "the output has room");
    task.results.cell = UnclosedInput().output.Slice(output_offset_, size);
    task.results.cell.place = Place::kShared;
    output_offset_ += size;
  }
  if (task.closes_input && input_.Taken(planned_closes_++).ends_answer) output_offset_ = 0;
  return true;
}

bool Stage::FindCell(Task& task) {
  if (!output_.HasRoom()) return false;
  if (task.tile.results != 0) {
    const Device writer = *task.device;
    if (task.results.cell.data == nullptr) {
      task.results.cell = output_.Reserve(size_t{task.tile.results} * kDigestBytes,
                                          task.expected_results * kDigestBytes, writer);
    }
    if (task.results.cell.data == nullptr) {
      if (task.tile.results <= kReserveResults || !output_.HasRoom()) return false;
      // It is too large to wait for the pipe's reserve.
      task = {.failure = output_.ArenaFor(writer).Full()};
    }
    task.tile.output = task.results.cell.data.get();
  }
  return task.tile.has_cell = true;
}

bool Stage::PostDeferred() {
  const size_t before = deferred_.size();
  for (; !deferred_.empty(); deferred_.pop_front()) {
    const size_t index = deferred_.front() - retired_;
    Task& task = tasks_[index];
    for (task.waits_for = std::min<uint64_t>(task.waits_for, index); task.waits_for != 0; --task.waits_for) {
      if (!Ended(tasks_[index - task.waits_for])) return deferred_.size() != before;
    }
    Post(task);
  }
  return before != 0;
}

void Stage::Post(Task& task) {
  PortOf(task).Post(task.tile);
  task.posted = true;
  tallies_.posted.Add(task.tile.results);
  unposted_records_ -= task.tile.results;
}

bool Stage::AtBarrier() {
  return barrier_ = barrier_ && (!tasks_.empty() || (awaited_ != nullptr && !awaited_->over));
}

bool Stage::EndedFrom(uint64_t rank) {
  rank = std::max(rank, retired_);
  while (rank < planned_tasks() && Ended(tasks_[rank - retired_])) ++rank;
  wanted_ = rank < planned_tasks() ? std::optional(rank) : std::nullopt;
  return !wanted_;
}

std::function<void(absl::Status)> Stage::Await() {
  barrier_ = true;
  awaited_ = std::make_shared<Wait>();
  return [wait = awaited_, &resources = resources_, port = port_](absl::Status status) {
    wait->status = std::move(status);
    wait->over = true;
    resources.Notify(port);
  };
}

bool Stage::Watch() {
  if (wanted_ && !cancelled_) {
    const Task& task = tasks_[*wanted_ - retired_];
    if (task.posted && !PortOf(task).Watch(task.tile)) return false;
  }
  if (tasks_.empty() || (!tasks_.front().tile.has_cell && !cancelled_)) return true;
  for (size_t i = LastToWatch() + 1; i-- != 0;) {
    if (!Ended(tasks_[i])) return tasks_[i].posted && PortOf(tasks_[i]).Watch(tasks_[i].tile);
  }
  return false;
}

// To wake the host seldom and yet before the nodes run dry: the end of the oldest batch or a third of the
// tasks, whichever comes first. At a barrier there is nothing to do until the end.
size_t Stage::LastToWatch() const {
  const size_t most = barrier_ ? tasks_.size() - 1 : tasks_.size() / 3;
  size_t last = 0;
  for (; last < most && !tasks_[last].closes_input; ++last) {
    const Task& next = tasks_[last + 1];
    if (!cancelled_ && (!next.tile.has_cell || (next.device && !next.posted))) break;
  }
  return last;
}

void Stage::Consume(uint64_t records) {
  tallies_.consumed.Add(records);
  unposted_records_ -= records;
}

void Stage::Make(uint64_t records) {
  tallies_.made.Add(records);
  unposted_records_ += records;
}

absl::Status Stage::BadSizes() {
  return absl::InvalidArgumentError("the messages' sizes do not add up to the size of their data");
}

void Stage::Fail(const absl::Status& failure) {
  if (cancelled_) return;
  status_ = Annotate(std::string(kStageNames[static_cast<int>(kind_)]), failure);
  shielded_ = false;
  Cancel();
}

void Stage::Cancel() {
  cancel_due_ = true;
  if (shielded_) return;
  cancelled_ = true;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (tasks_[i].posted) PortOf(tasks_[i]).PostCancel();
  }
  tasks_.Next().reset();
  deferred_.clear();
}

void Stage::DropInput() {
  while (TakeInput() != nullptr) {
  }
  tallies_.dropped.Add(std::exchange(unposted_records_, 0));
  if (!tasks_.empty()) return;
  OnDrained();
  while (!input_.Empty()) input_.Release();
}

const Batch* Stage::TakeInput() {
  const Batch* batch = input_.Take();
  if (batch == nullptr) return nullptr;
  unposted_records_ += batch->records();
  held_bytes_ += batch->data.size;
  return batch;
}

}  // namespace hashmesh::device
