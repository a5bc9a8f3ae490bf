#include "bench/drivers/dedup.h"

#include <future>
#include <mutex>
#include <random>

#include "bench/baselines/cpu.h"

namespace hashmesh::bench {
namespace {

constexpr size_t kMessageBytes = 64;
constexpr char kIndex[] = "seen";

// The library has checked that positions ascend within their request, so its two ends settle the rest.
void CheckPositions(const DedupPlan& plan, const Results& results) {
  if (results.positions.front() != plan.PositionOf(results.first_index) ||
      results.positions.back() != plan.PositionOf(results.first_index + results.positions.size() - 1)) {
    Fail("wrong positions from result " + std::to_string(results.first_index) + " on");
  }
}

}  // namespace

DedupPlan::DedupPlan(size_t span_size, size_t new_spans, bool repeats)
    : span_messages(span_size), timed_spans(new_spans) {
  std::mt19937 random;
  for (size_t span = 1; span <= new_spans; ++span) {
    order.push_back(span);
    if (repeats) order.push_back(std::uniform_int_distribution<size_t>(1, span)(random));
  }
}

uint64_t DedupPlan::PositionOf(size_t message) const {
  const size_t span = message / span_messages;
  if (span == 0) return message;
  return (kInFlight + (span - 1) * (order.size() / timed_spans)) * span_messages + message % span_messages;
}

DedupDriver::DedupDriver(const Settings& settings, const DedupPlan& plan)
    : settings_(settings),
      plan_(plan),
      daemon_(settings),
      client_(Must(Client::Connect({.server = daemon_.address(), .transport = Transport::kShared}))),
      workload_(MakeInput()) {}

// The daemon takes seconds to pin gigabytes, and the messages are made meanwhile.
Workload DedupDriver::MakeInput() {
  auto region =
      std::async(std::launch::async, [&] { return client_.CreateBuffer(plan_.distinct() * kMessageBytes); });
  Workload workload = Sha256dOf64Bytes(plan_.distinct());
  buffer_ = Must(region.get());
  workload.messages.CopyTo(buffer_.data());
  return workload;
}

void DedupDriver::Send(Stream& stream, size_t span) const {
  const size_t size_bytes = plan_.span_messages * kMessageBytes;
  Must(stream.Send(buffer_, {buffer_.view().substr(span * size_bytes, size_bytes), kMessageBytes}));
}

Result DedupDriver::Time(bool ephemeral) {
  const Pipeline pipeline = Must(ParsePipeline(std::string("sha256d | dedup mode=add index=") + kIndex));
  Checker checker(workload_.expected.span());
  uint64_t kept = 0;
  std::mutex gate;
  const auto check = [&](const Results& results) {
    const std::scoped_lock lock(gate);
    CheckPositions(plan_, results);
    kept += results.digests.size();
    checker.Check(results.digests.data(), results.digests.size());
    return absl::OkStatus();
  };

  std::optional<Stream> stream;
  double bytes_per_key = 0;
  const auto clean_up = [&] {
    if (!stream) return;
    Must(stream->Finish());
    stream.reset();
    const v1::IndexInfo index = Must(client_.ListIndexes()).at(0);
    if (std::exchange(kept, 0) != plan_.distinct() || index.keys() != plan_.distinct())
      Fail("dedup kept the wrong number of records");
    bytes_per_key = static_cast<double>(index.memory_bytes()) / index.keys();
    Must(client_.DropIndex(kIndex));
  };
  const auto prepare = [&] {
    clean_up();
    Must(client_.CreateIndex(kIndex, {.ephemeral = ephemeral}));
    stream = client_.Open(pipeline, check, {.batches_in_flight = DedupPlan::kInFlight});
    // With its handler held up, the stream makes every region that it will need.
    std::unique_lock lock(gate);
    for (size_t i = 0; i < DedupPlan::kInFlight; ++i) Send(*stream, 0);
    lock.unlock();
    Must(stream->Flush());
  };
  const auto pass = [&] {
    for (const size_t span : plan_.order) Send(*stream, span);
    Must(stream->Flush());
  };

  prepare();
  pass();
  daemon_.StartClock();
  Result result =
      daemon_.Report(TimePreparedPasses(settings_, plan_.timed_messages() / kMega, prepare, pass));
  clean_up();
  result.bytes_per_key = bytes_per_key;
  return result;
}

}  // namespace hashmesh::bench
