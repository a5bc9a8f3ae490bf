// A fixture with an engine, and the plain way to run batches through it.
#pragma once

#include "device/engine.h"
#include "tests/support/back_ends.h"
#include "tests/support/oracle.h"

namespace hashmesh::test {

// How many of the CPU's widest instruction sets the engines of this program pass over.
inline size_t skipped_instruction_sets = 0;

class EngineTest : public BackEndTest {
 protected:
  void SetUp() override;
  // Applies `options_`.
  void Restart();
  // With so little pinned memory that each inbox and sink takes only so much.
  void RestartWithPipesOf(size_t bytes);

  // Lists the sizes unless they are all equal. The data starts `misalignment` bytes into its buffer.
  device::Batch MakeBatch(const Messages& messages, size_t misalignment = 0);
  device::Batch MakePiece(const Messages& messages, bool continues);

  std::unique_ptr<device::Stream> Open(const device::Pipeline& pipeline);

  // The digests of each batch's answer.
  std::vector<std::string> Answers(const device::Pipeline& pipeline, std::vector<device::Batch> batches);
  std::string Hash(const device::HashSpec& hash, const Messages& messages, size_t misalignment = 0);

  // Records that the main device has passed on, and that the CPU has.
  [[nodiscard]] uint64_t HashedOnMain() const {
    return engine_->ReadStats().devices.front().stages[0].hashed;
  }
  [[nodiscard]] uint64_t HashedOnCpu() const { return engine_->ReadStats().devices.back().stages[0].hashed; }

  device::EngineOptions options_{.cpu_nodes = 3, .max_streams = 128, .arena_bytes = size_t{256} << 20};
  std::unique_ptr<device::Engine> engine_;
};

// Gathers what leaves a sink into answers.
struct Collector {
  std::vector<std::string> answers;
  std::string unfinished;

  // Returns whether the sink had anything.
  bool TakeOne(device::Stream& stream);
  // Advances the stream and takes from it until there are `count` answers, or the stream has nothing more to
  // give.
  void TakeUntil(device::Stream& stream, size_t count);
};

}  // namespace hashmesh::test
