#include "device/host/table_stage.h"

#include <bit>

#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

constexpr uint32_t kLeastTileKeys = 32;
constexpr uint32_t kMostTileKeys = 1024;
constexpr uint32_t kTileEntries = 256;
constexpr uint32_t kScanEntries = 64 * 1024;

}  // namespace

TableStage::TableStage(const Wiring& wiring, StageKind kind, std::shared_ptr<Index> index)
    : RoundStage(wiring, kind), index_(std::static_pointer_cast<HostIndex>(std::move(index))) {}

Script TableStage::TakeTurn(std::vector<Keys>& turn) {
  const IndexOp op = turn.front().job.op;
  const bool writes = op != IndexOp::kFind && op != IndexOp::kDedupCheck;
  uint32_t keys = 0;
  for (Keys& some : turn) some.job.first_rank = std::exchange(keys, keys + some.count);
  Gate::Pass pass;
  co_yield Enter(writes && keys != 0, pass);
  Buffer changes;
  if (writes && keys != 0) {
    co_yield Write(turn, keys, changes);
  } else {
    std::vector<IndexJob> jobs;
    for (const Keys& some : turn) jobs.emplace_back(some.job).table = index_->view();
    auto* on_device = OnDevice<IndexJob>(turn.size());
    co_yield Upload<IndexJob>(on_device, jobs);
    co_yield Barrier();
    co_yield RunKeys(Op::kLookUp, turn, on_device);
    index_->CountLookups(keys, TakeValues());
  }
  if (!Restores(op)) co_yield Sync(pass, changes, op == IndexOp::kRemove);
}

Script TableStage::Enter(bool writes, Gate::Pass& pass) {
  co_yield WaitForRoom();
  pass = index_->gate().Enter(writes, [done = Await()] { done(absl::OkStatus()); });
  co_yield Barrier();
  Require(index_->closed());
  co_yield Barrier();
}

Script TableStage::Write(std::vector<Keys>& turn, uint32_t keys, Buffer& changes) {
  const IndexOp op = turn.front().job.op;
  if (index_->journal() != nullptr && !Restores(op)) {
    index_->journal()->Reserve(keys, Await());
    co_yield Barrier();
    Require(Awaited());
    changes = Allocate(*resources_.pinned, keys * sizeof(IndexEntry));
  }
  auto* jobs = Pinned<IndexJob>(turn.size());
  auto* on_device = OnDevice<IndexJob>(turn.size());
  auto* entries = OnDevice<uint32_t>(keys);
  auto* counts = OnDevice<TurnCounts>(1);
  auto* taken = Pinned<TurnCounts>(1);
  auto** addresses = Pinned<uint8_t*>(index_->MostChunks(keys));
  co_yield Barrier();  // The last chance to fail for any of those.

  const absl::StatusOr<uint32_t> buckets = AddsKeys(op) ? index_->MakeRoom(keys) : index_->view().buckets;
  Require(buckets.status());
  Shield(buckets.ok());
  co_yield Barrier();
  const std::vector<HostIndex::Upload> uploads = index_->TakeUploads();
  for (const HostIndex::Upload& upload : uploads) {
    std::ranges::copy(upload.chunks, addresses);
    co_yield Copy(upload.to, addresses, upload.chunks.size() * sizeof(void*));
    addresses += upload.chunks.size();
  }
  co_yield Zero(counts, sizeof(TurnCounts));
  for (size_t i = 0; i < turn.size(); ++i) {
    IndexJob& job = jobs[i] = turn[i].job;
    job.table = index_->view();
    job.table.buckets = *buckets;
    job.table.counts = counts;
    job.entries = entries + job.first_rank;
    job.changes = changes.As<IndexEntry>();
  }
  co_yield Copy(on_device, jobs, turn.size() * sizeof(IndexJob));
  co_yield Barrier();

  co_yield Grow(*buckets, on_device);
  co_yield RunKeys(Op::kClaim, turn, on_device);
  co_yield Copy(taken, counts, offsetof(TurnCounts, changes));
  co_yield RunKeys(Op::kCommit, turn, on_device);
  const uint64_t changed = TakeValues();
  index_->EndTurn(*taken, RemovesKeys(op) ? changed : 0);
  if (op == IndexOp::kDedupAdd) index_->CountLookups(keys, keys - changed);
  if (changes.data != nullptr) changes.size = changed * sizeof(IndexEntry);
  Shield(changes.data != nullptr);
}

// A wave splits each bucket at most once.
Script TableStage::Grow(uint32_t buckets, const IndexJob* job) {
  for (uint32_t first = index_->view().buckets; first < buckets; first = index_->view().buckets) {
    const uint32_t end = std::clamp(std::bit_ceil(first + 1), kLeastBuckets, buckets);
    co_yield RunRange(Op::kSplitBuckets, job, first, end,
                      TileSize(end - first, {.tiles = 512, .least_items = 8, .most_items = 256}));
    co_yield Barrier();
    index_->SetBuckets(end);
  }
}

Script TableStage::RunKeys(Op op, const std::vector<Keys>& turn, const IndexJob* jobs) {
  const uint32_t keys = turn.back().job.first_rank + turn.back().count;
  const uint32_t tile_size =
      TileSize(keys, {.tiles = 1024, .least_items = kLeastTileKeys, .most_items = kMostTileKeys});
  for (size_t i = 0; i < turn.size(); ++i) co_yield RunRange(op, jobs + i, 0, turn[i].count, tile_size);
  co_yield Barrier();
}

Script TableStage::RunRange(Op op, const IndexJob* job, uint32_t first, uint32_t end, uint32_t tile_size) {
  for (; first < end; first += tile_size) {
    Tile tile{.count = static_cast<uint16_t>(std::min(tile_size, end - first)), .op = op};
    tile.index = {job, first};
    co_yield Run(tile);
  }
}

// The next stream may take its turn while this one waits, so that many share a sync.
Script TableStage::Sync(Gate::Pass& pass, Buffer& changes, bool removed) {
  if (index_->journal() == nullptr) co_return;
  index_->journal()->Append(std::move(changes), removed, Await());
  Shield(false);
  pass.reset();
  co_yield Barrier();
  Require(Awaited());
  co_yield Barrier();
}

Script TableStage::Scan(uint64_t cursor, IndexResults& results) {
  Gate::Pass pass;
  co_yield Enter(/*writes=*/false, pass);
  const uint64_t end = std::min<uint64_t>(index_->view().entries, cursor + kScanEntries);
  results.entries = Allocate(*resources_.pinned, (end - std::min(cursor, end)) * sizeof(IndexEntry));
  if (end < index_->view().entries) results.cursor = end;
  IndexJob job{.table = index_->view(), .changes = results.entries.As<IndexEntry>()};
  job.table.counts = OnDevice<TurnCounts>(1);
  auto* on_device = OnDevice<IndexJob>(1);
  co_yield Upload(on_device, std::span<const IndexJob>(&job, 1));
  co_yield Zero(job.table.counts, sizeof(TurnCounts));
  co_yield Barrier();
  co_yield RunRange(Op::kScanEntries, on_device, std::min(cursor, end), end, TileSize(kTileEntries));
  co_yield Barrier();
  results.entries.size = TakeValues() * sizeof(IndexEntry);
  Buffer nothing;
  co_yield Sync(pass, nothing, false);
}

}  // namespace hashmesh::device
