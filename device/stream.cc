#include "device/stream.h"

#include <algorithm>
#include <thread>

#include "device/check.h"
#include "device/host/stage_table.h"

namespace hashmesh::device {

Stream::Stream(Resources& resources, const Pipeline& pipeline, Resources::Ports ports)
    : resources_(resources), ports_(std::move(ports)) {
  const auto accepted_by = [&](size_t stage) {
    return &resources.ports[ports_[stage]].stages[static_cast<int>(KindOf(pipeline[stage]))].accepted;
  };
  const auto is_hash = [](const StageSpec& stage) { return KindOf(stage) == StageKind::kHash; };
  pipes_.push_back(std::make_unique<Pipe>(resources, PipeKind::kInbox, ports_[0],
                                          /*emits=*/false, accepted_by(0)));
  for (size_t i = 0; i < pipeline.size(); ++i) {
    const bool last = i + 1 == pipeline.size();
    const bool emits = is_hash(pipeline[i]) && std::get<HashSpec>(pipeline[i]).emit;
    pipes_.push_back(std::make_unique<Pipe>(resources, last ? PipeKind::kSink : PipeKind::kInner, ports_[i],
                                            emits, last ? nullptr : accepted_by(i + 1)));
    const bool gives_last_positions = std::all_of(pipeline.begin() + i + 1, pipeline.end(), is_hash);
    stages_.push_back(
        MakeStage({resources, ports_[i], *pipes_[i], *pipes_[i + 1], gives_last_positions}, pipeline[i]));
  }
}

Stream::~Stream() {
  Cancel();
  while (!Idle()) {
    if (!Advance()) std::this_thread::yield();
  }
  stages_.clear();
  pipes_.clear();
  resources_.ClosePorts(ports_);
}

bool Stream::HasRoom() const { return pipes_.front()->HasRoom(); }

void Stream::Submit(Batch batch) {
  Check(batch.count != 0 || !batch.continues, "a batch that continues has a message");
  Check(batch.sizes.data == nullptr || batch.sizes.size == batch.count * sizeof(uint32_t),
        "each message has a size");
  Check(batch.output.place != Place::kHeap, "nodes can reach the output");
  pipes_.front()->Admit(std::move(batch));
}

bool Stream::Advance() {
  bool moved = false;
  // A stage that moves may have made room for the one before it, so go round until none does.
  for (bool again = true; again;) {
    again = false;
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (!stages_[i]->Advance()) continue;
      moved = true;
      again |= i != 0;
      if (stages_[i]->status().ok() || i < failed_stage_) continue;
      // A later stage fails on an earlier batch.
      failed_stage_ = i;
      status_ = stages_[i]->status();
      for (size_t before = 0; before < i; ++before) stages_[before]->Cancel();
    }
  }
  return moved;
}

bool Stream::Linger(std::chrono::nanoseconds budget) {
  return SpinUntil(budget, [this] { return Advance() && Idle(); });
}

std::optional<Batch> Stream::Take() {
  std::optional<Batch> batch;
  if (pipes_.back()->Take() != nullptr) pipes_.back()->Release(&batch);
  return batch;
}

bool Stream::Watch() {
  return std::ranges::all_of(stages_, [](const auto& stage) { return stage->Watch(); });
}

void Stream::Cancel() {
  for (const auto& stage : stages_) stage->Cancel();
  Advance();
}

bool Stream::Idle() const {
  return std::ranges::all_of(stages_, [](const auto& stage) { return stage->Idle(); });
}

}  // namespace hashmesh::device
