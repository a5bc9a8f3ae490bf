#include "device/host/merkle_stage.h"

#include <algorithm>
#include <bit>

#include "device/host/merkle_rules.h"
#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

constexpr uint64_t kSegmentNodes = uint64_t{1} << kSegmentLevels;
constexpr size_t kSegmentsAtOnce = size_t{256} << 10;
constexpr uint64_t kDownloadBytes = uint64_t{4} << 20;
constexpr ptrdiff_t kProofBytesAtOnce = 256 * 1024;

}  // namespace

MerkleStage::MerkleStage(const Wiring& wiring, const MerkleSpec& spec)
    : RoundStage(wiring, StageKind::kMerkle),
      spec_(spec),
      proves_(GivesProofs(spec)),
      holds_leaves_(proves_ || spec.scheme == MerkleScheme::kOpenZeppelin),
      tier_levels_(proves_ ? 1 : kSegmentLevels),
      tiers_(2),
      prover_(spec_) {}

absl::Status MerkleStage::CheckGroup(uint64_t size, bool closed) { return CheckTree(spec_, size, closed); }

Script MerkleStage::RunRound(const Round& round) {
  const uint64_t sent_up = round.first_record - round.first_group_start - tiers_[0].size();
  co_yield TakeIn(tiers_[0], /*keeps_positions=*/proves_);
  Consume(round.records);
  Make(round.group_sizes.size());

  const std::string constants = EmptyRoot(spec_) + (spec_.scheme == MerkleScheme::kSsz ? ZeroRoots() : "");
  auto* pinned = Pinned<uint8_t>(constants.size());
  std::ranges::copy(constants, pinned);
  Harvest harvest{round, OnDevice<uint8_t>(round.group_sizes.size() * kDigestBytes), pinned,
                  pinned + kDigestBytes};
  harvest.mutated.resize(round.group_sizes.size() + 1);
  harvest.mutated.front() = open_tree_mutated_;
  if (proves_) {
    co_yield Download(tiers_[0].Position(0), (tiers_[0].size() - round.open_size) * sizeof(uint64_t),
                      harvest.forest.positions);
  }

  std::vector<Tree> trees = ListTrees(harvest, sent_up);
  size_t tier = 0;
  if (spec_.scheme == MerkleScheme::kOpenZeppelin) {
    co_yield Reshape(harvest, trees);
    ++tier;
  }
  for (uint32_t level = 0; !trees.empty() || !harvest.segments.empty(); level += tier_levels_) {
    co_yield Climb(harvest, trees, tier++, level);
  }
  open_tree_mutated_ = harvest.mutated.back();

  prover_.BeginForest(std::move(harvest.forest));
  for (const Input& input : round.inputs) co_yield Answer(harvest, input);
  prover_.BeginForest({});
}

// An empty tree has no nodes, so its root is just copied.
std::vector<MerkleStage::Tree> MerkleStage::ListTrees(Harvest& harvest, uint64_t sent_up) const {
  const std::vector<uint64_t>& sizes = harvest.round.group_sizes;
  std::vector<Tree> trees;
  trees.reserve(sizes.size() + 1);
  for (size_t group = 0; group < sizes.size() + (holds_leaves_ ? 0 : 1); ++group) {
    const uint64_t leaves = group < sizes.size() ? sizes[group] : harvest.round.open_size;
    if (leaves != 0) {
      trees.push_back({leaves - (group == 0 ? sent_up : 0), leaves, leaves, group});
    } else if (group < sizes.size()) {
      AddSegments(harvest, group,
                  {.nodes = harvest.empty_root, .parents = harvest.roots + group * kDigestBytes}, 1);
    }
  }
  return trees;
}

Script MerkleStage::Reshape(Harvest& harvest, std::vector<Tree>& trees) {
  uint64_t width = 0;
  for (const Tree& tree : trees) width += OpenZeppelinShape(tree.leaves).width;
  co_yield Extend(tiers_[1], width, /*keeps_positions=*/false);
  uint64_t from = 0;
  uint64_t to = 0;
  for (Tree& tree : trees) {
    const OpenZeppelinShape shape(tree.leaves);
    const uint64_t single = tree.leaves - shape.paired;
    AddSegments(harvest, tree.group,
                {.nodes = tiers_[0].Digest(from + shape.paired), .parents = tiers_[1].Digest(to)}, single);
    AddSegments(harvest, tree.group,
                {.nodes = tiers_[0].Digest(from), .parents = tiers_[1].Digest(to + single), .levels = 1},
                shape.paired);
    from += tree.leaves;
    to += tree.count = tree.width = shape.width;
  }
  co_yield RunWave(harvest, 0, from);
}

// 0 if the tree ends in this tier. The open one keeps at least a node, so it is always here when it closes.
uint64_t MerkleStage::NodesToSendUp(const Harvest& harvest, const Tree& tree) const {
  if (tree.group == harvest.round.group_sizes.size()) return (tree.count - 1) / kSegmentNodes * kSegmentNodes;
  return tree.width > uint64_t{1} << tier_levels_ ? tree.count : 0;
}

// Takes the trees from `tier` to the next, or to their roots. Leaves in `trees` those that have new nodes
// there.
Script MerkleStage::Climb(Harvest& harvest, std::vector<Tree>& trees, size_t tier, uint32_t level) {
  const uint64_t span = uint64_t{1} << tier_levels_;
  if (tiers_.size() == tier + 1) tiers_.emplace_back();
  Stash& above = tiers_[tier + 1];
  // These belong to the first tree, which left them in an earlier round.
  const uint64_t waiting = above.size();
  uint64_t parents = 0;
  for (const Tree& tree : trees) parents += DivideUp(NodesToSendUp(harvest, tree), span);
  co_yield Extend(above, parents, /*keeps_positions=*/false);

  std::vector<Tree> higher;
  uint64_t from = 0;
  uint64_t to = waiting;
  for (const Tree& tree : trees) {
    const bool closes = tree.group < harvest.round.group_sizes.size();
    Segment segment{
        .nodes = tiers_[tier].Digest(from), .leaves = tree.leaves, .level = static_cast<uint8_t>(level)};
    uint64_t count = NodesToSendUp(harvest, tree);
    if (count != 0) {
      segment.parents = above.Digest(to);
      segment.levels = tier_levels_;
      to += DivideUp(count, span);
      higher.push_back({DivideUp(count, span) + (tree.group == 0 ? waiting : 0), DivideUp(tree.width, span),
                        tree.leaves, tree.group});
    } else if (closes) {
      count = tree.count;
      segment.parents = harvest.roots + tree.group * kDigestBytes;
      segment.levels = LevelsAbove(spec_, level, tree.width);
      segment.mixes = spec_.mix_in_length;
    }
    AddSegments(harvest, tree.group, segment, count);
    from += count;
  }
  trees = std::move(higher);
  co_yield RunWave(harvest, tier, from);
}

// Cuts `count` nodes into segments like `segment`.
void MerkleStage::AddSegments(Harvest& harvest, size_t group, Segment segment, uint64_t count) {
  while (count != 0) {
    segment.count = std::min(count, kSegmentNodes);
    harvest.segments.push_back(segment);
    harvest.groups.push_back(group);
    count -= segment.count;
    if (count == 0) return;
    segment.nodes += kSegmentNodes * kDigestBytes;
    segment.parents += (kSegmentNodes >> segment.levels) * kDigestBytes;
  }
}

// Runs the harvest's segments, which use up the first `used` nodes of the tier.
Script MerkleStage::RunWave(Harvest& harvest, size_t tier, uint64_t used) {
  if (proves_)
    co_yield Download(tiers_[tier].Digest(0), used * kDigestBytes, harvest.forest.levels.emplace_back());
  // Large tiles keep more lanes busy, and small ones end sooner.
  const uint64_t tile_nodes = TileSize(std::clamp(used / 1024, kSegmentNodes, 8 * kSegmentNodes));
  for (size_t first = 0; first < harvest.segments.size(); first += kSegmentsAtOnce) {
    co_yield RunSegments(harvest, first, std::min(kSegmentsAtOnce, harvest.segments.size() - first),
                         tile_nodes);
  }
  co_yield Barrier();
  harvest.segments.clear();
  harvest.groups.clear();
  tiers_[tier].Drop(used);
}

Script MerkleStage::RunSegments(Harvest& harvest, size_t first, size_t count, uint64_t tile_nodes) {
  const auto* segments = PinnedCopy<Segment>({harvest.segments.data() + first, count});
  auto* twins = Pinned<uint32_t>(count);
  std::vector<size_t> tile_firsts;
  for (size_t next = 0; next < count;) {
    Tile tile{.op = Op::kMerkle, .output = reinterpret_cast<uint8_t*>(twins + tile_firsts.size())};
    tile.merkle = {segments + next, harvest.zero_roots, spec_.scheme};
    tile_firsts.push_back(first + next);
    for (uint64_t nodes = 0; next < count && tile.count < kTableEntries && nodes < tile_nodes; ++tile.count) {
      nodes += segments[next++].count;
    }
    co_yield Run(tile);
  }
  co_yield Barrier();
  for (size_t i = 0; i < tile_firsts.size(); ++i) {
    for (uint32_t bits = twins[i]; bits != 0; bits &= bits - 1)
      harvest.mutated[harvest.groups[tile_firsts[i] + std::countr_zero(bits)]] = true;
  }
  // The stream may stall later in the round, and should not hold these then.
  FreeLast();
  FreeLast();
}

Script MerkleStage::Download(const void* from, uint64_t bytes, std::string& to) {
  to.reserve(bytes);
  for (uint64_t done = 0; done < bytes; done += kDownloadBytes) {
    const uint64_t size = std::min(kDownloadBytes, bytes - done);
    char* pinned = Pinned<char>(size);
    co_yield Copy(pinned, static_cast<const char*>(from) + done, size);
    co_yield Barrier();
    to.append(pinned, size);
    FreeLast();
  }
}

Script MerkleStage::Answer(Harvest& harvest, const Input& input) {
  const Round& round = harvest.round;
  const auto one_root = [](size_t /*group*/) { return 1; };
  co_yield AnnounceGroups(input, one_root);
  co_yield PassDigests(harvest.roots + input.first_group * kDigestBytes, input.end_group - input.first_group);
  Marks marks;
  ptrdiff_t room = kProofBytesAtOnce;
  for (size_t group = input.first_group; group < input.end_group; ++group) {
    if (harvest.mutated[group]) marks.mutated_groups.push_back(round.first_group + group);
    if (!proves_) continue;
    Require(prover_.BeginTree(round.first_group + group, round.group_sizes[group]));
    // The barrier lets the sink count these proofs before more are made.
    for (; (room = prover_.AddProofs(room, marks.proofs)) <= 0; room = kProofBytesAtOnce) {
      co_yield Announce(marks);
      co_yield Barrier();
    }
  }
  if (input.ends_input) Require(prover_.CheckEnd());
  co_yield Announce(marks);
  co_yield Close();
}

}  // namespace hashmesh::device
