#include "device/stream.h"

#include <algorithm>
#include <thread>

#include "device/check.h"
#include "device/host/stage_table.h"

namespace hashmesh::device {
namespace {

// Between stages. A GPU needs hundreds of tiles in flight, and has the memory for them.
constexpr size_t kInnerGpuBytes = size_t{16} << 20;
constexpr size_t kInnerCpuBytes = size_t{2} << 20;

}  // namespace

Stream::Stream(Resources& resources, const Pipeline& pipeline, const StreamOptions& options,
               Resources::Ports ports)
    : resources_(resources), ports_(std::move(ports)) {
  const auto add_pipe = [&](PipeKind kind, uint16_t port, size_t bytes) {
    const size_t reader = pipes_.size();
    Tally* accepted =
        kind == PipeKind::kSink
            ? nullptr
            : &resources.ports[ports_[reader]].stages[static_cast<int>(KindOf(pipeline[reader]))].accepted;
    pipes_.push_back(
        std::make_unique<Pipe>(resources, kind, port, Pipe::Limits{bytes, options.pipe_batches}, accepted));
  };
  add_pipe(PipeKind::kInbox, ports_[0], options.inbox_bytes);
  for (size_t i = 0; i < pipeline.size(); ++i) {
    if (i + 1 == pipeline.size()) {
      add_pipe(PipeKind::kSink, ports_[i], options.sink_bytes);
    } else {
      add_pipe(PipeKind::kInner, ports_[i], resources.gpu != nullptr ? kInnerGpuBytes : kInnerCpuBytes);
    }
    stages_.push_back(MakeStage({resources, ports_[i], *pipes_[i], *pipes_[i + 1]}, pipeline[i]));
  }
}

Stream::~Stream() {
  if (!Idle()) Cancel();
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
  Check(batch.output.data == nullptr || batch.output.size >= batch.records() * kDigestBytes,
        "the output has room");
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
      if (stages_[i]->status().ok() || !status_.ok()) continue;
      status_ = stages_[i]->status();
      for (size_t before = 0; before < i; ++before) stages_[before]->Cancel();
    }
  }
  return moved;
}

void Stream::Linger(std::chrono::nanoseconds budget) {
  SpinUntil(budget, [this] { return Advance() && Idle(); });
}

std::optional<Batch> Stream::Take() {
  std::optional<Batch> batch = pipes_.back()->Take();
  if (batch) pipes_.back()->Release(*batch);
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
