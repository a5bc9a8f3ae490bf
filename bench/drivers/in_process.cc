#include "bench/drivers/in_process.h"

#include <chrono>
#include <thread>

#include "bench/drivers/placement.h"
#include "device/engine.h"

namespace hashmesh::bench {
namespace {

device::Buffer ShareNew(device::Engine& engine, size_t size) {
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  size += -size % kHugePageBytes;
  auto* pages = static_cast<uint8_t*>(std::aligned_alloc(kHugePageBytes, size));
  return Must(engine.Share({pages, std::free}, size));
}

// One stream that is sent a workload's messages lap after lap, and whose results are checked.
class EngineFeed {
 public:
  EngineFeed(device::Engine& engine, const Workload& workload, const MeshLoad& load)
      : messages_(workload.messages),
        batch_messages_(load.batch_messages),
        shared_batches_(load.shared_batches),
        pinned_(shared_batches_ != 0 ? ShareNew(engine, messages_.bytes().size())
                                     : engine.Allocate(messages_.bytes().size())),
        checker_(workload.expected.span()),
        stream_(Must(engine.Open({workload.spec}))) {
    if (pinned_.place == device::Place::kHeap) Fail("the messages do not fit the engine's arena");
    messages_.CopyTo(pinned_.data.get());
    if (shared_batches_ != 0) outputs_ = ShareNew(engine, shared_batches_ * output_bytes());
  }

  bool HasRoom() const {
    return shared_batches_ != 0 ? submitted_ - answered_ < shared_batches_ : stream_->HasRoom();
  }
  bool past_first_lap() const { return checker_.past_first_lap(); }

  void Submit() {
    const size_t count = std::min(batch_messages_, messages_.count() - next_);
    const size_t size = messages_.one_size();
    device::Batch batch{.data = pinned_.Slice(next_ * size, count * size), .count = count};
    if (shared_batches_ != 0)
      batch.output = outputs_.Slice(submitted_++ % shared_batches_ * output_bytes(), output_bytes());
    stream_->Submit(std::move(batch));
    next_ = next_ + count == messages_.count() ? 0 : next_ + count;
  }

  // Returns how many results arrived.
  uint64_t Poll() {
    const uint64_t before = checker_.seen();
    stream_->Advance();
    Must(stream_->status());
    while (const auto results = stream_->Take()) {
      checker_.Check(results->data.data.get(), results->count);
      answered_ += results->ends_answer ? 1 : 0;
    }
    return checker_.seen() - before;
  }

 private:
  size_t output_bytes() const { return batch_messages_ * sizeof(Digest); }

  const Messages& messages_;
  size_t batch_messages_;
  size_t shared_batches_;
  size_t next_ = 0;
  uint64_t submitted_ = 0;
  uint64_t answered_ = 0;
  device::Buffer pinned_;
  device::Buffer outputs_;
  Checker checker_;
  std::unique_ptr<device::Stream> stream_;
};

Result WithEngine(const Workload& workload, const MeshLoad& load,
                  absl::FunctionRef<Figure(device::Engine&)> time) {
  device::EngineOptions options{.device = load.device,
                                .on_fault = [](const absl::Status& fault) { Must(fault); }};
  options.arena_bytes = size_t{256} << 20;  // For the sinks.
  if (load.shared_batches == 0) options.arena_bytes += load.streams * workload.messages.bytes().size();
  const std::unique_ptr<device::Engine> engine = Must(device::Engine::Create(options));
  NoteProgress();
  Result result{.value = time(*engine)};

  Placement placement;
  for (const device::DeviceStats& device : engine->ReadStats().devices) {
    DeviceWork& work = placement[std::string(NameOf(device.device))];
    for (const device::NodeStats& stage : device.stages) {
      work.records += stage.hashed;
      work.busy_seconds += stage.busy_ns / kGiga;
    }
  }
  result.notes = {PlacementNote(placement)};
  return result;
}

}  // namespace

Result TimeMesh(const Settings& settings, const Workload& workload, const MeshLoad& load) {
  return WithEngine(workload, load, [&](device::Engine& engine) {
    return TimeLoad(settings, load.streams, workload.message_work(), [&](size_t /*stream*/, Meter& meter) {
      EngineFeed feed(engine, workload, load);
      while (meter.running()) {
        while (feed.HasRoom()) feed.Submit();
        const uint64_t results = feed.Poll();
        if (feed.past_first_lap()) meter.Count(results);
        // The CPU's nodes have every core, so a thread that spins would take one from them.
        if (results == 0 && load.device == device::Device::kCpu)
          std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    });
  });
}

Result TimeMeshRoundTrip(const Settings& settings, const Workload& workload) {
  const MeshLoad load{.batch_messages = workload.messages.count()};
  return WithEngine(workload, load, [&](device::Engine& engine) {
    EngineFeed feed(engine, workload, load);
    return TimeRoundTrips(settings, 0.5, [&] {
      feed.Submit();
      for (uint64_t due = load.batch_messages; due != 0;) due -= feed.Poll();
    });
  });
}

}  // namespace hashmesh::bench
