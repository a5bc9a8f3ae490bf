#include "device/host/stage.h"

namespace hashmesh::device {

Stage::Stage(const Wiring& wiring, StageKind kind)
    : resources_(wiring.resources),
      kind_(kind),
      tallies_(resources_.ports[wiring.port].stages[static_cast<int>(kind)]),
      input_(wiring.input),
      output_(wiring.output),
      cpu_port_(*resources_.cpu, wiring.port) {
  if (resources_.gpu != nullptr) gpu_port_.emplace(*resources_.gpu, wiring.port);
}

bool Stage::Advance() {
  bool moved = Retire();
  if (cancelled_) {
    DropInput();
  } else {
    moved |= OfferCells();
    moved |= Cut();
    moved |= PostDeferred();
  }
  if (gpu_port_) gpu_port_->Flush();
  cpu_port_.Flush();
  return moved;
}

std::optional<Receipt> Stage::Ended(const Task& task) {
  if (task.posted) return PortOf(task).Ended(task.tile);
  if (!task.device || cancelled_) return Receipt{.outcome = task.outcome};
  return std::nullopt;
}

bool Stage::Retire() {
  const uint64_t before = retired_;
  for (; !tasks_.empty() && (tasks_.front().has_cell || cancelled_); tasks_.pop_front(), ++retired_) {
    Task& task = tasks_.front();
    const std::optional<Receipt> receipt = Ended(task);
    if (!receipt) break;
    if (task.device) PortOf(task).GiveBack(task.tile);
    if (!cancelled_ && receipt->outcome != Outcome::kDone) {
      status_ = absl::InvalidArgumentError("the messages' sizes do not add up to the size of their data");
      Cancel();
    }
    if (!cancelled_) PassOn(task);
  }
  return retired_ != before;
}

void Stage::PassOn(Task& task) {
  const bool ends_answer = task.closes_input && inputs_.front().ends_answer;
  if (task.tile.results != 0 || ends_answer) {
    output_.Push({.data = std::move(task.cell),
                  .count = task.tile.results,
                  .output = output_.kind() == PipeKind::kSink ? Buffer{} : inputs_.front().output,
                  .ends_answer = ends_answer});
  }
  if (task.closes_input) {
    input_.Release(inputs_.front());
    inputs_.pop_front();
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
  while (next_ || PlanNext()) {
    Task& task = *next_;
    if (!task.has_cell && without_cell_ == 0) FindCell(task);
    // Only a tile that could be carried goes to the nodes without a cell.
    if (!task.has_cell && (task.tile.results == 0 || task.tile.results > kCarryResults)) break;
    if (task.device && !PortOf(task).TakeSlot(task.tile, task.load, task.has_cell)) break;
    if (task.waits_for != 0) {
      deferred_.push_back(planned_tasks());
    } else if (task.device) {
      Post(task);
    }
    without_cell_ += task.has_cell ? 0 : 1;
    tasks_.push_back(std::move(task));
    next_.reset();
  }
  return tasks_.size() != before;
}

bool Stage::PlanNext() {
  // Nothing is planned past a task that is bound to fail.
  if (!tasks_.empty() && tasks_.back().outcome != Outcome::kDone) return false;
  Task& task = next_.emplace();
  if (!Plan(task, without_cell_ == 0 && output_.HasRoom() ? UINT16_MAX : kCarryResults)) {
    next_.reset();
    return false;
  }
  task.tile.stage = kind_;
  if (output_.kind() == PipeKind::kSink && inputs_.back().output.data != nullptr) {
    task.cell = inputs_.back().output.Slice(output_offset_, size_t{task.tile.results} * kDigestBytes);
    task.cell.place = Place::kShared;
    output_offset_ = task.closes_input && inputs_.back().ends_answer ? 0 : output_offset_ + task.cell.size;
  }
  return true;
}

bool Stage::FindCell(Task& task) {
  if (!output_.HasRoom()) return false;
  if (task.tile.results != 0) {
    if (task.cell.data == nullptr) {
      task.cell = output_.Reserve(size_t{task.tile.results} * kDigestBytes,
                                  task.expected_results * kDigestBytes, task.device.value_or(Device::kCpu));
    }
    if (task.cell.data == nullptr) return false;
    task.tile.output = task.cell.data.get();
  }
  return task.has_cell = true;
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

bool Stage::Watch() {
  // To wake the host seldom and yet before the nodes run dry, watch the end of the oldest batch or the middle
  // of the tasks, whichever comes first.
  const Task* last_running = nullptr;
  size_t ended = 0;
  for (size_t i = 0; i <= tasks_.size() / 2 && i < tasks_.size(); ++i) {
    const Task& task = tasks_[i];
    if (!task.has_cell && !cancelled_) break;
    if (Ended(task)) {
      ++ended;
    } else if (task.posted) {
      last_running = &task;
    } else {
      break;
    }
    if (task.closes_input) break;
  }
  return last_running != nullptr ? PortOf(*last_running).Watch(last_running->tile) : ended == 0;
}

void Stage::Cancel() {
  cancelled_ = true;
  for (const Task& task : tasks_) {
    if (task.posted) PortOf(task).PostCancel();
  }
  next_.reset();
  deferred_.clear();
}

void Stage::DropInput() {
  while (TakeInput() != nullptr) {
  }
  tallies_.dropped.Add(std::exchange(unposted_records_, 0));
  if (!tasks_.empty()) return;
  for (const Batch& batch : inputs_) input_.Release(batch);
  inputs_.clear();
}

const Batch* Stage::TakeInput() {
  std::optional<Batch> batch = input_.Take();
  if (!batch) return nullptr;
  unposted_records_ += batch->records();
  return &inputs_.emplace_back(*std::move(batch));
}

}  // namespace hashmesh::device
