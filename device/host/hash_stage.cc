#include "device/host/hash_stage.h"

#include <algorithm>

#include "device/hash/blake3.h"
#include "device/lanes/lanes.h"
#include "device/stages/arguments.h"

namespace hashmesh::device {
namespace {

// Longer messages go in pieces, so that a tile's bytes fit 32 bits.
constexpr uint64_t kLongestInRow = uint64_t{16} << 20;
constexpr uint64_t kLongestPiece = uint64_t{1} << 30;
constexpr uint32_t kSubtreesPerJoin = 128;

}  // namespace

HashStage::HashStage(const Wiring& wiring, const HashSpec& spec)
    : Stage(wiring, StageKind::kHash), spec_(spec) {}

bool HashStage::Plan(Task& task, uint32_t most_results) {
  if (batch_ == nullptr) {
    batch_ = TakeInput();
    if (batch_ == nullptr) return false;
    BeginBatch();
    task.results.marks = batch_->marks;
  }
  task.tile.algorithm = spec_.algorithm;
  task.tile.flags = spec_.zero_prefix ? kZeroPrefix : 0;
  task.tile.hash.rounds = spec_.rounds;
  task.emits = spec_.emit;
  task.expected_results = batch_->records() - std::min(message_, batch_->records());
  const uint64_t first = message_;
  if (message_ < batch_->count) PlanMessages(task, most_results);
  if (batch_->positions.data != nullptr) {
    task.results.positions =
        batch_->positions.Slice(first * sizeof(uint64_t), task.tile.results * sizeof(uint64_t));
  }
  if (message_ == batch_->count && offset_ != batch_->data.size && !task.device) task.failure = BadSizes();
  task.closes_input = (message_ == batch_->count && offset_ == batch_->data.size) || !task.failure.ok();
  if (task.closes_input) batch_ = nullptr;
  return true;
}

void HashStage::BeginBatch() {
  message_ = offset_ = 0;
  // Small batches tend to be alike, and are placed the same whatever else is running.
  const Likeness likeness{batch_->count, batch_->data.size, batch_->data.place,
                          batch_->sizes.data != nullptr};
  if (std::exchange(likeness_, likeness) == likeness && !likeness.listed && likeness.bytes <= 4096) return;
  one_size_ = batch_->count == 0 ? 0 : batch_->data.size / batch_->count;
  usual_run_.reset();
  gpu_reaches_ =
      resources_.gpu != nullptr && batch_->data.place != Place::kHeap && batch_->sizes.place != Place::kHeap;

  const uint64_t cost = CostOf(batch_->data.size, batch_->count);
  // The batches that are still running keep nodes busy too.
  const uint64_t backlog = std::max(cost, held_bytes() / 64);
  // Beside a GPU, a cell in pinned memory may have to be the pipe's reserve.
  const auto most_results = [&](Device writer) -> uint32_t {
    const bool pinned = FeedsSink() ? batch_->output.data == nullptr : spec_.emit || writer == Device::kCpu;
    return resources_.gpu != nullptr && pinned ? kReserveResults : 2048;
  };
  // A GPU tile is at least a row, and larger only in a batch that fills the link anyway. A message belongs on
  // the GPU if a lane is through it in about 100 us, or in the time that the whole batch takes on the CPU.
  const bool only_gpu_reaches = batch_->data.place == Place::kDevice;
  const uint64_t gpu_limit =
      SizeLimit(only_gpu_reaches ? spec_.rounds : std::max<uint64_t>({80, cost / 256, backlog / 1024}));
  budgets_[static_cast<int>(Device::kCuda)] = {.least_size = 0,
                                               .size_limit = gpu_limit,
                                               .tile_cost = std::min<uint64_t>(cost / 128, 1536),
                                               .row = kWarpLanes,
                                               .messages = most_results(Device::kCuda)};
  // A CPU tile is worth a thread's waking. SIMD lanes win once there are some 8 messages for each core.
  const BackendInfo& cpu = resources_.cpu->backend().info();
  budgets_[static_cast<int>(Device::kCpu)] = {
      .least_size = gpu_reaches_ ? gpu_limit : 0,
      .size_limit = SizeLimit(std::max<uint64_t>(80, backlog / (uint64_t{8} * cpu.nodes))),
      .tile_cost = std::clamp<uint64_t>(cost / (uint64_t{4} * cpu.nodes), 1536, 6144),
      .row = cpu.lanes,
      .messages = most_results(Device::kCpu)};
}

uint64_t HashStage::SizeOf(uint64_t message) const {
  // Volatile, since a client may be rewriting it: each value is read once, and what follows checks that
  // value.
  return batch_->sizes.data != nullptr ? batch_->sizes.As<const volatile uint32_t>()[message] : one_size_;
}

void HashStage::PlanMessages(Task& task, uint32_t most_results) {
  const auto most = static_cast<uint32_t>(std::min<uint64_t>(most_results, task.expected_results));
  Run run;
  if (long_message_ == nullptr && most != 0) {
    if (!usual_run_ || usual_run_->count > most) {
      run = FindRun(most);
      if (batch_->sizes.data == nullptr && (run.count < most || most == batch_->count)) usual_run_ = run;
    } else {
      run = *usual_run_;
    }
  }
  if (run.count == 0) return PlanPiece(task);
  if (run.bytes > batch_->data.size - offset_) {
    task.failure = BadSizes();
    return;
  }
  task.device = run.device;
  task.load = spec_.rounds >= 16 + run.bytes / run.count / 4 ? Load::kCompute : Load::kLink;
  task.tile.op = run.serial ? Op::kHashSerial : Op::kHashRows;
  task.tile.results = task.tile.count = run.count;
  task.tile.hash.input = batch_->data.data.get() + offset_;
  task.tile.hash.input_bytes = run.bytes;
  if (batch_->sizes.data != nullptr) task.tile.hash.sizes = batch_->sizes.As<uint32_t>() + message_;
  message_ += run.count;
  offset_ += run.bytes;
}

// Has no messages if the next one must go in pieces.
HashStage::Run HashStage::FindRun(uint32_t most_messages) const {
  if (gpu_reaches_) {
    if (const Run run = FindRunOn(Device::kCuda, most_messages); run.count != 0) return run;
  }
  return FindRunOn(Device::kCpu, most_messages);
}

HashStage::Run HashStage::FindRunOn(Device device, uint32_t most_messages) const {
  const Budget& budget = budgets_[static_cast<int>(device)];
  const uint32_t most = std::min(most_messages, budget.messages);
  Run run{.device = device};
  uint64_t cost = 0;
  uint64_t lane_cost = 0;  // The sum of each row's longest.
  uint64_t extra_chunks = 0;
  for (bool open = true; open && run.count < most && (run.count == 0 || cost < budget.tile_cost);) {
    const uint32_t wanted = std::min(most - run.count, budget.row);
    const Row row = FitRow(budget, message_ + run.count, wanted, extra_chunks);
    open = row.count == wanted;
    run.count += row.count;
    run.bytes += row.bytes;
    cost += CostOf(row.bytes, row.count);
    lane_cost += row.count != 0 ? CostOf(row.longest, 1) : 0;
  }
  if (device == Device::kCuda) return run;
  const bool blake3 = spec_.algorithm == Algorithm::kBlake3;
  if (run.count == 0) {
    // A message that belongs in no row has a tile to itself.
    const uint64_t size = SizeOf(message_);
    return size <= (blake3 ? kSubtreeBytes : kLongestInRow) ? Run{device, 1, size, !blake3} : run;
  }
  // One core's SHA instructions match about half of its lanes, and its plain Keccak an eighth.
  const uint64_t lanes_to_match = std::max(1U, budget.row / (spec_.algorithm == Algorithm::kSha256 ? 2 : 8));
  run.serial = !blake3 && cost <= lane_cost * lanes_to_match;
  return run;
}

// As many as fit the budget of the `wanted` messages from `first`.
HashStage::Row HashStage::FitRow(const Budget& budget, uint64_t first, uint32_t wanted,
                                 uint64_t& extra_chunks) const {
  // A client may be rewriting the sizes, so what is checked and added up is a copy.
  std::array<uint32_t, kWarpLanes> sizes;
  if (batch_->sizes.data != nullptr) {
    memcpy(sizes.data(), batch_->sizes.As<uint32_t>() + first, wanted * sizeof(uint32_t));
  } else {
    sizes.fill(std::min<uint64_t>(one_size_, UINT32_MAX));
  }
  const auto measure = [&](uint32_t count) {
    Row row{.count = count};
    for (uint32_t i = 0; i < count; ++i) {
      row.bytes += sizes[i];
      row.longest = std::max(row.longest, sizes[i]);
    }
    return row;
  };
  const bool blake3 = spec_.algorithm == Algorithm::kBlake3;
  const Row whole = measure(wanted);
  if (budget.least_size == 0 && whole.longest < budget.size_limit &&
      (!blake3 || whole.longest <= Blake3::kChunkBytes)) {
    return whole;
  }
  uint32_t count = 0;
  for (; count < wanted && sizes[count] >= budget.least_size && sizes[count] < budget.size_limit; ++count) {
    if (blake3) extra_chunks += Blake3::Chunks(sizes[count]) - 1;
    if (extra_chunks > kBlake3RowChunks - kWarpLanes) break;
  }
  return measure(count);
}

// The least size that costs a lane more than `cost`, or that fits no row.
uint64_t HashStage::SizeLimit(uint64_t cost) const {
  if (cost < spec_.rounds) return 0;
  const uint64_t limit = std::min((cost - spec_.rounds + 1) * 64, kLongestInRow + 1);
  // BLAKE3's chunks go to different lanes, so its length holds no lane up.
  return spec_.algorithm == Algorithm::kBlake3 && limit > Blake3::kChunkBytes ? kSubtreeBytes + 1 : limit;
}

// Plans the next tile of a message that is too long for one, or that is not all in this batch.
void HashStage::PlanPiece(Task& task) {
  if (long_message_ == nullptr) long_message_ = std::make_shared<LongMessage>();
  if (!piece_left_) piece_left_ = SizeOf(message_);
  const uint64_t left = *piece_left_;
  if (left > batch_->data.size - offset_) {
    task.failure = BadSizes();
    return;
  }
  uint64_t size = std::min(left, kLongestPiece);
  if (spec_.algorithm == Algorithm::kBlake3) {
    const uint64_t planned = long_message_->planned_bytes;
    size = std::min(left, kSubtreeBytes - planned % kSubtreeBytes);
    // A subtree is whole or ends the message, and is not the root.
    const bool ends = message_ < batch_->records();
    const bool subtree = planned % kSubtreeBytes == 0 && planned + left > kSubtreeBytes &&
                         (size == kSubtreeBytes || (ends && size != 0));
    if (subtree && subtrees_ < kSubtreesPerJoin) return PlanSubtree(task, size);
    if (subtrees_ != 0) {
      PlanSerialPiece(task, Op::kJoinSubtrees, subtree_values_.data.get(), size_t{subtrees_} * kDigestBytes);
      return;
    }
  }
  const uint8_t* input = batch_->data.data.get() + offset_;
  Skip(size);
  PlanSerialPiece(task, Op::kHashSerial, input, size);
}

void HashStage::PlanSubtree(Task& task, uint64_t size) {
  if (subtrees_ == 0) {
    const size_t bytes =
        std::min<uint64_t>(kSubtreesPerJoin, DivideUp<uint64_t>(*piece_left_, kSubtreeBytes)) * kDigestBytes;
    subtree_values_ = resources_.AllocateHost(bytes);
  }
  task.device = gpu_reaches_ && subtree_values_.place != Place::kHeap ? Device::kCuda : Device::kCpu;
  task.keep = subtree_values_.data;
  task.tile.op = Op::kHashSubtree;
  task.tile.count = task.tile.hash.rounds = 1;
  task.tile.hash.input = batch_->data.data.get() + offset_;
  task.tile.hash.input_bytes = size;
  task.tile.hash.index = long_message_->planned_bytes / Blake3::kChunkBytes;
  task.tile.output = subtree_values_.data.get() + size_t{subtrees_++} * kDigestBytes;
  Skip(size);
}

void HashStage::PlanSerialPiece(Task& task, Op op, const uint8_t* input, uint64_t size) {
  const bool resumes = std::exchange(long_message_->started, true);
  const bool ends = *piece_left_ == 0 && message_ < batch_->records();
  task.device = Device::kCpu;
  // All the tasks since the message's last serial piece are its own, or mere places in the order.
  task.waits_for = resumes ? planned_tasks() - long_message_->last_piece : subtrees_;
  long_message_->last_piece = planned_tasks();
  task.keep = std::make_shared<std::pair<std::shared_ptr<LongMessage>, Buffer>>(long_message_,
                                                                                std::move(subtree_values_));
  task.tile.op = op;
  task.tile.count = 1;
  task.tile.results = ends ? 1 : 0;
  task.tile.flags |= (resumes ? kPieceResumes : 0) | (ends ? 0 : kPieceContinues);
  task.tile.hash.input = input;
  task.tile.hash.input_bytes = size;
  task.tile.hash.state = &long_message_->hasher;
  subtrees_ = 0;
  if (*piece_left_ != 0) return;
  piece_left_.reset();
  ++message_;
  if (ends) long_message_.reset();
}

void HashStage::Skip(uint64_t size) {
  offset_ += size;
  *piece_left_ -= size;
  long_message_->planned_bytes += size;
}

}  // namespace hashmesh::device
