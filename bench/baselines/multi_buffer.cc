#include <algorithm>

#include "bench/baselines/cpu.h"
#include "device/cpu/kernels.h"
#include "device/hash/blake3.h"
#include "device/hash/serial_hasher.h"

namespace hashmesh::bench {
namespace {

constexpr size_t kTileMessages = 2048;

device::CpuKernels WidestKernels() { return device::UsableCpuKernels().front(); }

void RunTile(device::Work& work) {
  static const auto run = WidestKernels().run;
  for (work.resumed = false;; work.resumed = true) {
    work.start_ns = device::NowNs();
    const device::Outcome outcome = run(work).outcome;
    if (outcome == device::Outcome::kDone) return;
    if (outcome != device::Outcome::kYield) Fail("a CPU kernel refused its tile");
  }
}

void HashInLanes(const HashSpec& spec, const Messages& messages, size_t begin, size_t end, Digest* digests) {
  device::Progress progress;
  device::Work work{.progress = &progress};
  work.tile.op = device::Op::kHashRows;
  work.tile.algorithm = spec.algorithm;
  work.tile.hash.rounds = spec.rounds;
  for (size_t first = begin; first < end; first += kTileMessages) {
    work.tile.count = std::min(kTileMessages, end - first);
    const std::string_view input = messages.Range(first, first + work.tile.count);
    work.tile.hash.input = reinterpret_cast<const uint8_t*>(input.data());
    work.tile.hash.input_bytes = input.size();
    work.tile.hash.sizes = messages.sizes().empty() ? nullptr : &messages.sizes()[first];
    work.output = digests[first].data();
    RunTile(work);
  }
}

void HashBySubtrees(const HashSpec& spec, const Messages& messages, size_t begin, size_t end,
                    Digest* digests) {
  device::Progress progress;
  Digest value;
  device::Work work{.tile = {.count = 1, .op = device::Op::kHashSubtree, .algorithm = spec.algorithm},
                    .output = value.data(),
                    .progress = &progress};
  device::SerialHasher tree;
  for (size_t i = begin; i < end; ++i) {
    const std::string_view message = messages[i];
    if (message.size() <= device::kSubtreeBytes) Fail("a message is too short to have subtrees");
    tree.Start(spec.algorithm);
    for (size_t first = 0; first < message.size(); first += device::kSubtreeBytes) {
      const std::string_view subtree = message.substr(first, device::kSubtreeBytes);
      work.tile.hash = {.input = reinterpret_cast<const uint8_t*>(subtree.data()),
                        .index = first / device::Blake3::kChunkBytes,
                        .input_bytes = static_cast<uint32_t>(subtree.size()),
                        .rounds = 1};
      RunTile(work);
      tree.UpdateWithSubtree(value.data());
    }
    tree.Finish(digests[i].data());
  }
}

}  // namespace

CpuHasher MultiBuffer() { return {std::string("multi-buffer ") + WidestKernels().name, HashInLanes}; }
CpuHasher Subtrees() { return {std::string("chunks across ") + WidestKernels().name, HashBySubtrees}; }

}  // namespace hashmesh::bench
