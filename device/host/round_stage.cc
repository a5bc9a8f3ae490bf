#include "device/host/round_stage.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "device/check.h"
#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

constexpr uint32_t kMaskTileRecords = 16 * 1024;
// A round's tables of groups lie on the heap, which no pipe's size bounds.
constexpr size_t kRoundGroups = size_t{1} << 17;
constexpr uint64_t kPositionsAtOnce = 16 * 1024;

}  // namespace

void RoundStage::OnDrained() {
  ScriptStage::OnDrained();
  spare_positions_ = {};
}

std::optional<Script> RoundStage::NextScript() {
  round_ = {.first_record = records_,
            .first_group = round_.first_group + round_.group_sizes.size(),
            .first_group_start = group_start_};
  // Half of the pipe, so that the stage before can fill the other half meanwhile.
  while (next_failure_.ok() && round_.group_sizes.size() < kRoundGroups &&
         (round_.records + round_.group_sizes.size()) * kDigestBytes < InputBytes() / 2) {
    const Batch* batch = TakeInput();
    if (batch == nullptr) break;
    next_failure_ = AddInput(*batch);
  }
  if (!round_.inputs.empty()) return RunWholeRound();
  Require(next_failure_);
  return std::nullopt;
}

absl::Status RoundStage::AddInput(const Batch& batch) {
  if (batch.marks != nullptr) {
    group_ends_.insert(group_ends_.end(), batch.marks->group_ends.begin(), batch.marks->group_ends.end());
    input_ending_ |= batch.marks->ends_input;
  }
  const uint64_t end = records_ + batch.count;
  const auto ahead = std::span(group_ends_).subspan(reached_ends_);
  const std::span ends(ahead.begin(), std::ranges::upper_bound(ahead, end));
  std::vector<uint64_t>& sizes = round_.group_sizes;
  const size_t first_group = sizes.size();
  sizes.resize(first_group + ends.size());
  if (!ends.empty()) {
    std::adjacent_difference(ends.begin(), ends.end(), &sizes[first_group]);
    sizes[first_group] -= std::exchange(group_start_, ends.back());
  }
  reached_ends_ += ends.size();
  if (reached_ends_ == group_ends_.size()) {
    group_ends_ = std::vector<uint64_t>();
    reached_ends_ = 0;
  }
  if (absl::Status status = CheckGroups(first_group, end - group_start_); !status.ok()) {
    sizes.resize(first_group);
    return status;
  }
  round_.inputs.push_back({&batch, records_, first_group, sizes.size(), input_ending_ && batch.ends_answer});
  round_.records += batch.count;
  round_.open_size = end - group_start_;
  records_ = end;
  return absl::OkStatus();
}

// Checks the round's groups from `first` on, and then the open one.
absl::Status RoundStage::CheckGroups(size_t first, uint64_t open_size) {
  const std::span<const uint64_t> sizes = round_.group_sizes;
  absl::Status status;
  size_t group = first;
  for (uint64_t least = UINT64_MAX, most = 0; group < sizes.size(); ++group) {
    if (least <= sizes[group] && sizes[group] <= most) continue;
    status = CheckGroup(sizes[group], /*closed=*/true);
    if (!status.ok()) break;
    least = std::min(least, sizes[group]);
    most = std::max(most, sizes[group]);
  }
  if (status.ok()) status = CheckGroup(open_size, /*closed=*/false);
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("group ", round_.first_group + group, " ", status.message())};
}

Script RoundStage::RunWholeRound() {
  co_yield RunRound(round_);
  co_yield Barrier();
}

Script RoundStage::WaitForRoom() {
  co_yield Barrier();
  if (OutputHasRoom()) co_return;
  co_yield Place();
  co_yield Barrier();
}

Turn RoundStage::Announce(Marks& marks) {
  if (marks.group_ends.empty() && marks.mutated_groups.empty() && marks.proofs.empty() && !marks.ends_input &&
      !marks.index_results)
    return {};
  return ScriptStage::Announce(std::make_shared<const Marks>(std::exchange(marks, {})));
}

Turn RoundStage::Close() {
  if (UnclosedInput().ends_answer) positions_offset_ = 0;
  return ScriptStage::Close();
}

Script RoundStage::Extend(Stash& stash, uint64_t count, bool keeps_positions) {
  // What a drop has left moves too, so that it does not keep the room of the groups before it.
  if (stash.begin != 0 || (stash.end + count) * kDigestBytes > stash.digests.size) {
    // In powers of two each record moves only a few times, however small the rounds, and groups of one size
    // take the same memory, wherever the rounds cut them.
    const Stash old = stash;
    const uint64_t capacity = old.size() > count ? std::bit_ceil(old.size() + count) : old.size() + count;
    Hold(old.digests);
    Hold(old.positions);
    stash = {.digests = Allocate(*resources_.on_device, capacity * kDigestBytes), .end = old.size()};
    co_yield Copy(stash.Digest(0), old.Digest(0), old.size() * kDigestBytes);
    if (keeps_positions) {
      stash.positions = Allocate(*resources_.on_device, capacity * sizeof(uint64_t));
      co_yield Copy(stash.Position(0), old.Position(0), old.size() * sizeof(uint64_t));
    }
  }
  stash.end += count;
}

Script RoundStage::TakeIn(Stash& stash, bool keeps_positions) {
  uint64_t index = stash.size();
  co_yield Extend(stash, round_.records, keeps_positions);
  for (const Input& input : round_.inputs) {
    const Batch& batch = *input.batch;
    co_yield Copy(stash.Digest(index), batch.data.data.get(), batch.data.size);
    if (keeps_positions && batch.positions.data != nullptr) {
      co_yield Copy(stash.Position(index), batch.positions.data.get(), batch.positions.size);
    } else if (keeps_positions) {
      for (uint64_t done = 0; done < batch.count; done += kPositionsAtOnce) {
        Tile tile{.op = Op::kNumber, .output = reinterpret_cast<uint8_t*>(stash.Position(index + done))};
        tile.copy = {.first_number = input.first + done,
                     .bytes = static_cast<uint32_t>(std::min(kPositionsAtOnce, batch.count - done) *
                                                    sizeof(uint64_t))};
        co_yield Run(tile);
      }
    }
    index += batch.count;
  }
  co_yield Barrier();
  auto input = round_.inputs.begin();
  for (; input != round_.inputs.end() && input->end_group == 0 && !input->ends_input; ++input)
    co_yield Close();
  round_.inputs.erase(round_.inputs.begin(), input);
}

// A sink's own cells may have to be its reserve.
uint32_t RoundStage::MostResults(uint64_t all_results) const {
  const bool in_sink = FeedsSink() && UnclosedInput().output.data == nullptr && resources_.gpu != nullptr;
  return std::min({most_results(), in_sink ? kReserveResults : kMostPicks,
                   TileSize(all_results, {.tiles = 16, .least_items = 128, .most_items = kMostPicks})});
}

Script RoundStage::PassDigests(const uint8_t* digests, uint64_t count) {
  for (uint64_t done = 0; done < count;) {
    Tile tile{.results = static_cast<uint16_t>(std::min<uint64_t>(MostResults(count), count - done)),
              .op = Op::kCopy};
    tile.copy = {.from = digests + done * kDigestBytes, .bytes = tile.results * kDigestBytes};
    task().expected_results = count - done;
    done += tile.results;
    co_yield Run(tile);
  }
}

Script RoundStage::PassByKeys(const Stash& stash, const Key* keys, uint64_t count) {
  for (uint64_t done = 0; done < count;) {
    const auto results = static_cast<uint16_t>(std::min<uint64_t>(MostResults(count), count - done));
    Tile tile{.results = results, .count = results, .op = Op::kPickByKeys};
    tile.pick.digests = stash.Digest(0);
    tile.pick.keys = keys + done;
    tile.pick.positions = stash.Position(0);
    co_yield Pass(tile, count - done);
    done += results;
  }
}

// A bit for each record of a batch, with the number of set bits before each word.
class RoundStage::Mask {
 public:
  Mask(const uint32_t* words, uint64_t bits) : words_(words), before_(DivideUp<uint64_t>(bits, 32) + 1) {
    std::transform_inclusive_scan(words, words + before_.size() - 1, before_.begin() + 1, std::plus(),
                                  std::popcount<uint32_t>);
  }

  [[nodiscard]] const uint32_t* words() const { return words_; }
  [[nodiscard]] uint32_t count() const { return before_.back(); }
  [[nodiscard]] uint32_t CountBefore(uint64_t bit) const {
    return before_[bit / 32] + (bit % 32 == 0 ? 0 : std::popcount(words_[bit / 32] << (32 - bit % 32)));
  }
  // The last word, or the end, that has at most `count` set bits before it.
  [[nodiscard]] uint64_t LastWordWithin(uint64_t count) const {
    return std::ranges::upper_bound(before_, count) - before_.begin() - 1;
  }

 private:
  const uint32_t* words_;
  std::vector<uint32_t> before_;
};

Script RoundStage::PassKept(const Round& round, const std::vector<uint32_t*>& masks) {
  uint64_t group_end = round.first_group_start;
  for (size_t i = 0; i < round.inputs.size(); ++i) {
    const Input& input = round.inputs[i];
    const Mask mask(masks[i], input.batch->count);
    uint64_t counted = 0;
    const auto kept_in = [&](size_t group) {
      group_end += round.group_sizes[group];
      const uint64_t before = std::exchange(counted, mask.CountBefore(group_end - input.first));
      return std::exchange(kept_in_open_group_, 0) + counted - before;
    };
    co_yield AnnounceGroups(input, kept_in);
    kept_in_open_group_ += mask.count() - counted;
    co_yield PassByMask(input, mask);
    co_yield Close();
  }
}

Script RoundStage::PassByMask(const Input& input, const Mask& mask) {
  const Batch& batch = *input.batch;
  Consume(batch.count - mask.count());
  for (uint64_t done = 0; done < mask.count();) {
    const uint64_t first = 32 * mask.LastWordWithin(done);
    const uint64_t end =
        std::min(first + kMaskTileRecords, 32 * mask.LastWordWithin(done + MostResults(mask.count())));
    Tile tile{.results = static_cast<uint16_t>(mask.CountBefore(end) - done),
              .count = static_cast<uint16_t>(end - first),
              .op = Op::kPickByMask};
    tile.pick.digests = batch.data.data.get() + first * kDigestBytes;
    tile.pick.mask = mask.words() + first / 32;
    if (batch.positions.data != nullptr) {
      tile.pick.positions = batch.positions.As<uint64_t>() + first;
    } else {
      tile.flags = kPositionsCount;
      tile.pick.first_position = input.first + first;
    }
    co_yield Pass(tile, mask.count() - done);
    done += tile.results;
  }
}

// Finds room for the tile's positions: with the client or in pinned memory, unless a later stage reads them.
Turn RoundStage::Pass(Tile tile, uint64_t expected_results) {
  const size_t size = tile.results * sizeof(uint64_t);
  const Buffer& output = UnclosedInput().positions_output;
  if (gives_last_positions() && output.data != nullptr) {
    Check(positions_offset_ + size <= output.size, "positions_output has room");
    task().results.positions = output.Slice(positions_offset_, size);
    task().results.positions.place = Place::kShared;
    positions_offset_ += size;
  } else {
    if (spare_positions_.size < size) {
      spare_positions_ = Allocate(gives_last_positions() ? *resources_.pinned : *resources_.on_device,
                                  std::min(expected_results, kPositionsAtOnce) * sizeof(uint64_t));
      FreeLast();  // The tasks hold it, and then the pipe.
    }
    task().results.positions = spare_positions_.TakeFront(size);
  }
  task().expected_results = expected_results;
  tile.pick.picked_positions = task().results.positions.As<uint64_t>();
  return Run(tile);
}

}  // namespace hashmesh::device
