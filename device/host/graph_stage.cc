#include "device/host/graph_stage.h"

#include <algorithm>

#include "common/status.h"
#include "common/sum.h"
#include "device/hash/blake3.h"
#include "device/lanes/copy.h"

namespace hashmesh::device {
namespace {

static_assert(kMaxLinkedMessages == uint64_t{DigestTable::kFirstPageNodes} << (DigestTable::kPages - 1));
static_assert(kGraphTileNodes <= kReserveResults);

// How many messages must be free to run side by side for the GPU to beat the CPU, and for SIMD lanes to beat
// one core; and how many are looked at to find that out.
constexpr double kGpuParallelism = 256;
constexpr double kLanesParallelism = 4;
constexpr uint64_t kPlacementSample = 8192;
constexpr uint64_t kChainSample = 256;

// A tile grows to this size, and on the GPU further, until it has a row.
constexpr uint64_t kTileBytes = 128 * 1024;
constexpr uint64_t kGpuRowBytes = 4 << 20;

// The tile that a chain is in, and the one that is fetched meanwhile.
constexpr size_t kChainTiles = 2;
constexpr uint64_t kTilesInRoom = 16;

struct Mail {
  GraphJob job;
  GraphReport report;
};

// A client may be rewriting these numbers, so each use reads one once and checks what follows from it.
uint64_t NumberAt(std::span<const uint32_t> numbers, uint64_t index) {
  return static_cast<const volatile uint32_t&>(numbers[index]);
}

template <class T>
std::span<const T> Front(std::span<const T> list, uint64_t count) {
  return list.first(std::min<uint64_t>(count, list.size()));
}

template <class T>
void Drop(std::span<const T>& list, uint64_t count) {
  list = list.subspan(Front(list, count).size());
}

absl::Status BadLinks(uint64_t position, uint32_t faults) {
  const char* fault = "overlaps another";
  if ((faults & LinkFaults::kOutside) != 0) fault = "does not lie inside it";
  if ((faults & LinkFaults::kNotEarlier) != 0) fault = "points at itself or at a later message";
  return Invalid("links: the message at position ", position, " has a link that ", fault);
}

}  // namespace

GraphStage::GraphStage(const Wiring& wiring, const HashSpec& spec)
    : ScriptStage(wiring, StageKind::kHash), spec_(spec), tallies_(resources_.ports[wiring.port].graphs) {}

uint64_t GraphStage::Rest::SizeOf(uint64_t message) const {
  return !sizes.empty() ? NumberAt(sizes, message) : one_size;
}

uint64_t GraphStage::Rest::LinksOf(uint64_t message) const {
  return !counts.empty() ? NumberAt(counts, message) : 0;
}

std::optional<Script> GraphStage::NextScript() {
  const Batch* batch = TakeInput();
  return batch != nullptr ? std::optional(RunBatch(*batch)) : std::nullopt;
}

Script GraphStage::RunBatch(const Batch& batch) {
  const Links links = batch.links != nullptr ? *batch.links : Links{};
  const auto whole = [&] {
    return Rest{batch.records(),
                batch.data.size / std::max<uint64_t>(batch.count, 1),
                Reach<uint8_t>(batch.data),
                Reach<uint32_t>(batch.sizes),
                Reach<uint32_t>(links.counts),
                Reach<uint32_t>(links.children),
                Reach<uint32_t>(links.offsets)};
  };
  if (batch.count != 0 && !std::exchange(placed_, true)) {
    device_ = Device::kCpu;
    if (Parallelism(whole(), kPlacementSample) >= kGpuParallelism) device_ = resources_.MainDevice();
  }
  Rest rest = whole();
  chain_ = device_ == Device::kCpu && Parallelism(rest, kChainSample) < kLanesParallelism;
  co_yield Announce(batch.marks);
  co_yield AddPages(job_.first_node + rest.messages);

  if (pieces_ && rest.messages != 0) {
    co_yield KeepPiece(rest);
    const Buffer& message = inputs_.emplace_back(*std::exchange(pieces_, {}));
    const Rest others = rest;
    rest.data = {message.data.get(), message.size};
    rest.one_size = message.size;
    rest.sizes = {};
    co_yield RunTiles(rest, 1);
    rest.data = others.data;
    rest.one_size = others.one_size;
    rest.sizes = others.sizes;
  }
  co_yield RunTiles(rest, rest.messages);
  room_.reset();
  if (batch.continues) co_yield KeepPiece(rest);
  inputs_.clear();
  if (!rest.data.empty() || !rest.children.empty()) Require(BadSizes());
  co_yield Close();
}

// The cost of the first messages, over that of the dearest path through them.
double GraphStage::Parallelism(const Rest& rest, uint64_t sample) const {
  std::vector<uint64_t> paths;
  const uint64_t links = Front(rest.children, 8 * sample).size();
  uint64_t cost = 0;
  uint64_t dearest = 1;
  for (uint64_t link = 0; paths.size() < std::min(rest.messages, sample);) {
    uint64_t path = 0;
    for (const uint64_t end = std::min(links, link + rest.LinksOf(paths.size())); link < end; ++link) {
      const uint64_t child = NumberAt(rest.children, link) - job_.first_node;
      if (child < paths.size()) path = std::max(path, paths[child]);
    }
    const uint64_t own = rest.SizeOf(paths.size()) / 64 + spec_.rounds;
    cost += own;
    dearest = std::max(dearest, paths.emplace_back(path + own));
    if (link == 8 * sample) break;
  }
  return static_cast<double>(cost) / static_cast<double>(dearest);
}

// A request lies on the heap when pinned memory is nearly full.
template <class T>
std::span<const T> GraphStage::Reach(const Buffer& buffer) {
  const std::span<const T> items(buffer.As<T>(), buffer.size / sizeof(T));
  if (device_ == Device::kCpu || buffer.place != Place::kHeap) return items;
  T* copy = inputs_.emplace_back(Allocate(*resources_.pinned, buffer.size)).As<T>();
  std::ranges::copy(items, copy);
  return {copy, items.size()};
}

// Adds the first message of `rest` to the pieces.
Script GraphStage::KeepPiece(Rest& rest) {
  const uint64_t size = rest.SizeOf(0);
  if (!pieces_) pieces_capacity_ = 0;
  const Buffer old = pieces_.value_or(Buffer{});
  Require(size > rest.data.size() ? BadSizes() : CheckSize(old.size + size));
  co_yield Turn{};
  pieces_ = old;
  if (old.size + size > pieces_capacity_) {
    pieces_capacity_ = std::min(kMaxLinkedMessageBytes, old.size + std::max(old.size, size));
    pieces_ = Allocate(memory(), pieces_capacity_);
    co_yield Copy(pieces_->data.get(), old.data.get(), old.size);
  }
  pieces_->size = old.size + size;
  co_yield Copy(pieces_->data.get() + old.size, rest.data.data(), size);
  co_yield Barrier();
  Drop(rest.data, size);
  Drop(rest.sizes, 1);
}

Script GraphStage::RunTiles(Rest& rest, uint64_t messages) {
  for (const uint64_t end = job_.first_node + messages; job_.first_node < end;) {
    const uint64_t page_end = uint64_t{DigestTable::kFirstPageNodes} << DigestTable::PageOf(job_.first_node);
    const Cut cut = FindCut(rest, std::min<uint64_t>({kGraphTileNodes, most_results(),
                                                      std::min(end, page_end) - job_.first_node}));
    if (const absl::Status status = Check(rest, cut); !status.ok()) {
      Require(status);
      co_yield Turn{};
    }
    const size_t copy_bytes = LayOut(rest, cut);
    if (open_tasks() < MostOpen(cut) && FindRoom(copy_bytes, (end - job_.first_node) / cut.messages)) {
      co_yield RunTile(rest, cut, copy_bytes);
    } else {
      co_yield Retry();
    }
  }
}

// No tile may poll a flag before it is cleared.
Script GraphStage::AddPages(uint64_t nodes) {
  if (nodes > kMaxLinkedMessages) {
    Require(Exhausted("a linked call may have ", kMaxLinkedMessages, " messages"));
    co_return;
  }
  const uint64_t first_task = planned_tasks();
  while (nodes != 0 && pages_.size() <= DigestTable::PageOf(nodes - 1)) {
    const size_t size = DigestTable::NodesIn(pages_.size());
    uint8_t* page =
        pages_.emplace_back(Allocate(memory(), size * (sizeof(uint32_t) + kDigestBytes))).data.get();
    job_.table.pages[pages_.size() - 1] = page;
    co_yield Zero(page, size * sizeof(uint32_t));
  }
  while (!EndedFrom(first_task)) co_yield Retry();
}

GraphStage::Cut GraphStage::FindCut(const Rest& rest, uint32_t most_messages) const {
  Cut cut{most_messages,
          rest.sizes.empty() ? most_messages * rest.one_size : Sum(Front(rest.sizes, most_messages))};
  if (cut.bytes > kTileBytes || (device_ == Device::kCpu && !chain_)) {
    const auto has_room = [&](uint64_t size) {
      const bool wants_row = device_ == Device::kCuda && cut.messages < kWarpLanes;
      return cut.messages == 0 || cut.bytes + size <= (wants_row ? kGpuRowBytes : kTileBytes);
    };
    for (cut = {}; cut.messages < most_messages; ++cut.messages) {
      const uint64_t size = rest.SizeOf(cut.messages);
      if (!has_room(size)) break;
      cut.bytes += size;
      cut.longest = std::max(cut.longest, size);
    }
  }
  cut.links = Sum(Front(rest.counts, cut.messages));
  return cut;
}

absl::Status GraphStage::Check(const Rest& rest, const Cut& cut) const {
  if (cut.bytes > rest.data.size() || cut.links > rest.children.size()) return BadSizes();
  // Offsets in the copy have 32 bits. So many links cannot fit the tile's messages.
  if (cut.links > kMaxLinkedMessageBytes / kDigestBytes) {
    uint64_t rank = 0;
    while (rank + 1 < cut.messages && rest.LinksOf(rank) * kDigestBytes <= rest.SizeOf(rank)) ++rank;
    return BadLinks(job_.first_node + rank, LinkFaults::kOverlaps);
  }
  return CheckSize(cut.bytes);
}

absl::Status GraphStage::CheckSize(uint64_t bytes) const {
  if (bytes <= kMaxLinkedMessageBytes) return absl::OkStatus();
  return Exhausted("the message at position ", job_.first_node, " is over the ", kMaxLinkedMessageBytes,
                   " bytes that a linked one may have");
}

// One core matches a few SIMD lanes, except that BLAKE3 spreads one long message over them.
bool GraphStage::IsSerial(const Cut& cut) const {
  if (device_ == Device::kCuda) return false;
  if (spec_.algorithm == Algorithm::kBlake3) return chain_ && cut.bytes <= cut.messages * Blake3::kChunkBytes;
  return chain_ || (cut.longest != 0 && static_cast<double>(cut.bytes) < kLanesParallelism * cut.longest);
}

// A blocked tile takes a CPU node's turns from the others, so few are let in.
size_t GraphStage::MostOpen(const Cut& cut) const {
  if (device_ == Device::kCuda) return SIZE_MAX;
  return chain_ && cut.links != 0 ? kChainTiles : size_t{4} * resources_.cpu->backend().info().nodes;
}

size_t GraphStage::LayOut(const Rest& rest, const Cut& cut) {
  uint64_t size = sizeof(GraphCopy) + cut.messages * sizeof(GraphNode);
  const auto add = [&](uint64_t bytes, const void* alike = nullptr) {
    const uint64_t at = DivideUp<uint64_t>(size, kLineBytes) * kLineBytes + Misalignment(alike, kLineBytes);
    size = at + bytes;
    return static_cast<uint32_t>(at);
  };
  const auto input = [&](const auto list) {
    const std::span bytes = std::as_bytes(list);
    return GraphInput{reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<uint32_t>(bytes.size()),
                      add(bytes.size(), bytes.data())};
  };
  job_.sizes = rest.sizes.empty() ? nullptr : rest.sizes.data();
  job_.counts = rest.counts.empty() ? nullptr : rest.counts.data();
  job_.children = input(rest.children.first(cut.links));
  job_.offsets = input(rest.offsets.first(cut.links));
  job_.messages = input(rest.data.first(cut.bytes));
  job_.covered_at = add(cut.links != 0 ? (cut.bytes / 32 + 2) * sizeof(uint32_t) : 0);
  const uint64_t chunks =
      spec_.algorithm == Algorithm::kBlake3 ? cut.bytes / Blake3::kChunkBytes + kWarpLanes : 0;
  job_.values_at = add(chunks * kDigestBytes + kLineBytes);  // A GPU lane reads a little past its message.
  return add(0);
}

// Returns false if the open tiles must give memory back first. With none open, a lack of it fails the stream.
bool GraphStage::FindRoom(size_t copy_bytes, uint64_t tiles) {
  if (room_ != nullptr && room_->jobs.size != 0 && room_->copies.size >= copy_bytes) return true;
  room_.reset();
  tiles = std::clamp<uint64_t>(kTilesInRoom * kTileBytes / copy_bytes, 1, std::min(tiles, kTilesInRoom));
  const size_t job_bytes = tiles * sizeof(Mail);
  Room room{
      device_ == Device::kCpu ? resources_.AllocateHost(job_bytes) : resources_.pinned->Allocate(job_bytes),
      memory().AllocateIfAmple(tiles * copy_bytes), inputs_};
  if (room.jobs.data == nullptr || room.copies.data == nullptr) {
    if (open_tasks() != 0) return false;
    room.copies = {};
    room.copies = memory().Allocate(copy_bytes);
    if (room.jobs.data == nullptr) Require(resources_.pinned->Full());
    if (room.copies.data == nullptr) Require(memory().Full());
    if (room.jobs.data == nullptr || room.copies.data == nullptr) return false;
  }
  room_ = std::make_shared<Room>(std::move(room));
  return true;
}

Turn GraphStage::RunTile(Rest& rest, const Cut& cut, size_t copy_bytes) {
  Mail& mail = *room_->jobs.TakeFront(sizeof(Mail)).As<Mail>();
  job_.report = &mail.report;
  mail = {job_};

  Tile tile{.results = static_cast<uint16_t>(cut.messages),
            .op = IsSerial(cut) ? Op::kHashChain : Op::kHashGraph,
            .algorithm = spec_.algorithm};
  tile.hash = {.input = room_->copies.TakeFront(copy_bytes).data.get(), .rounds = spec_.rounds};
  tile.hash.state = &mail.job;
  task().keep = {room_, &mail};
  task().emits = spec_.emit;
  task().expected_results = rest.messages;

  job_.first_node += cut.messages;
  rest.messages -= cut.messages;
  Drop(rest.data, cut.bytes);
  Drop(rest.sizes, cut.messages);
  Drop(rest.counts, cut.messages);
  Drop(rest.children, cut.links);
  Drop(rest.offsets, cut.links);
  return Run(tile);
}

absl::Status GraphStage::Review(const Task& task, Receipt receipt) {
  if (task.keep == nullptr) return absl::OkStatus();
  const auto& [job, report] = *static_cast<const Mail*>(task.keep.get());
  const uint32_t deeper = std::max(depth_, report.depth) - depth_;
  tallies_.graphs.Add(depth_ == 0 && deeper != 0 ? 1 : 0);
  tallies_.levels.Add(deeper);
  tallies_.spins.Add(report.spins);
  depth_ += deeper;
  if (receipt.outcome != Outcome::kBadLinks) return Stage::Review(task, receipt);
  return BadLinks(job.first_node + (receipt.value >> LinkFaults::kBits), receipt.value);
}

}  // namespace hashmesh::device
