#include "tests/device/engine_fixture.h"

#include <algorithm>

#include "device/cpu/kernels.h"

absl::StatusOr<std::unique_ptr<hashmesh::device::Backend>> hashmesh::device::MakeBackend(Device device,
                                                                                         uint32_t cpu_nodes) {
  if (device == Device::kCuda) return MakeCudaBackend();
  return MakeCpuBackend(cpu_nodes, UsableCpuKernels().at(test::skipped_instruction_sets));
}

namespace hashmesh::test {

void EngineTest::SetUp() {
  BackEndTest::SetUp();
  if (!IsSkipped()) Restart();
}

void EngineTest::Restart() {
  engine_.reset();
  options_.device = GetParam();
  auto engine = device::Engine::Create(options_);
  ASSERT_OK(engine);
  engine_ = *std::move(engine);
}

void EngineTest::RestartWithPipesOf(size_t bytes) {
  options_.arena_bytes = 32 * bytes;
  Restart();
}

device::Batch EngineTest::MakeBatch(const Messages& messages, size_t misalignment) {
  const std::string bytes = Join(messages);
  device::Batch batch{
      .data = engine_->Allocate(misalignment + bytes.size()).Slice(misalignment, bytes.size()),
      .count = messages.size()};
  std::ranges::copy(bytes, batch.data.As<char>());
  if (std::ranges::any_of(messages,
                          [&](const std::string& message) { return message.size() != messages[0].size(); })) {
    batch.sizes = engine_->Allocate(messages.size() * sizeof(uint32_t));
    std::ranges::transform(messages, batch.sizes.As<uint32_t>(), &std::string::size);
  }
  return batch;
}

device::Batch EngineTest::MakePiece(const Messages& messages, bool continues) {
  device::Batch batch = MakeBatch(messages);
  batch.continues = continues;
  return batch;
}

std::unique_ptr<device::Stream> EngineTest::Open(const device::Pipeline& pipeline) {
  return engine_->Open(pipeline).value();
}

std::vector<std::string> EngineTest::Answers(const device::Pipeline& pipeline,
                                             std::vector<device::Batch> batches) {
  const auto stream = Open(pipeline);
  Collector collector;
  for (device::Batch& batch : batches) {
    while (!stream->HasRoom() && !HasFailure()) collector.TakeUntil(*stream, collector.answers.size() + 1);
    stream->Submit(std::move(batch));
  }
  collector.TakeUntil(*stream, batches.size());
  EXPECT_OK(stream->status());
  EXPECT_EQ(collector.answers.size(), batches.size());
  return collector.answers;
}

std::string EngineTest::Hash(const device::HashSpec& hash, const Messages& messages, size_t misalignment) {
  return Join(Answers({hash}, {MakeBatch(messages, misalignment)}));
}

bool Collector::TakeOne(device::Stream& stream) {
  const std::optional<device::Batch> batch = stream.Take();
  if (!batch) return false;
  EXPECT_EQ(batch->data.size, batch->count * device::kDigestBytes);
  unfinished.append(batch->data.As<char>(), batch->data.size);
  if (batch->ends_answer) answers.push_back(std::exchange(unfinished, {}));
  return true;
}

void Collector::TakeUntil(device::Stream& stream, size_t count) {
  while (answers.size() < count) {
    bool took = false;
    ASSERT_TRUE(Eventually([&] {
      const bool moved = stream.Advance();
      took = TakeOne(stream);
      return moved || took || stream.Idle();
    }));
    if (!took && stream.Idle()) return;
  }
}

}  // namespace hashmesh::test
