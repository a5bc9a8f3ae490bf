#include "device/host/merkle_stage.h"

#include <algorithm>
#include <bit>

#include "device/host/merkle_rules.h"
#include "device/lanes/portable.h"

namespace hashmesh::device {
namespace {

constexpr uint64_t kSegmentNodes = uint64_t{1} << kSegmentLevels;
constexpr size_t kSegmentsAtOnce = size_t{32} << 10;
constexpr uint64_t kDownloadBytes = uint64_t{4} << 20;
constexpr ptrdiff_t kProofBytesAtOnce = 256 * 1024;

// How many of the first segments it takes to reach so many nodes.
size_t FillTile(std::span<const Segment> segments, uint64_t tile_nodes) {
  size_t count = 0;
  for (uint64_t nodes = 0; count < segments.size() && nodes < tile_nodes;) nodes += segments[count++].count;
  return count;
}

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
  if (open_tree_mutated_) harvest.mutated.insert(0);
  if (proves_) {
    co_yield Download(tiers_[0].Position(0), (tiers_[0].size() - round.open_size) * sizeof(uint64_t),
                      harvest.forest.positions);
  }

  std::vector<Tree> trees = ListTrees(round, sent_up);
  size_t tier = 0;
  if (spec_.scheme == MerkleScheme::kOpenZeppelin) {
    co_yield Reshape(harvest, trees);
    ++tier;
  }
  for (uint32_t level = 0; !trees.empty(); level += tier_levels_) {
    co_yield Climb(harvest, trees, tier++, level);
  }
  open_tree_mutated_ = harvest.mutated.contains(round.group_sizes.size());

  prover_.BeginForest(std::move(harvest.forest));
  for (const Input& input : round.inputs) co_yield Answer(harvest, input);
  prover_.BeginForest({});
}

std::vector<MerkleStage::Tree> MerkleStage::ListTrees(const Round& round, uint64_t sent_up) const {
  std::vector<Tree> trees;
  trees.reserve(round.group_sizes.size() + 1);
  for (const uint64_t leaves : round.group_sizes) trees.push_back({leaves, leaves, leaves, trees.size()});
  if (const uint64_t leaves = round.open_size; leaves != 0 && !holds_leaves_)
    trees.push_back({leaves, leaves, leaves, trees.size()});
  if (sent_up != 0) trees.front().count -= sent_up;
  return trees;
}

// Has `add` give each tree's segments, and runs them. They use up the first `used` nodes of the tier.
template <class Add>
Script MerkleStage::RunWave(Harvest& harvest, std::span<Tree> trees, size_t tier, uint64_t used, Add add) {
  if (proves_)
    co_yield Download(tiers_[tier].Digest(0), used * kDigestBytes, harvest.forest.levels.emplace_back());
  // Large tiles keep more lanes busy, and small ones end sooner.
  const uint64_t tile_nodes =
      TileSize(used, {.tiles = 1024, .least_items = kSegmentNodes, .most_items = 8 * kSegmentNodes});
  const auto add_some = [&] {
    size_t added = 0;
    while (added < trees.size() && harvest.segments.size() < kSegmentsAtOnce) add(trees[added++]);
    trees = trees.subspan(added);
  };
  while (!trees.empty()) {
    add_some();
    co_yield RunSegments(harvest, tile_nodes);
  }
  tiers_[tier].Drop(used);
}

Script MerkleStage::Reshape(Harvest& harvest, std::vector<Tree>& trees) {
  uint64_t leaves = 0;
  uint64_t width = 0;
  for (const Tree& tree : trees) {
    leaves += tree.leaves;
    width += OpenZeppelinShape(tree.leaves).width;
  }
  co_yield Extend(tiers_[1], width, /*keeps_positions=*/false);
  uint8_t* from = tiers_[0].Digest(0);
  uint8_t* to = tiers_[1].Digest(0);
  const auto add = [&](Tree& tree) {
    const OpenZeppelinShape shape(tree.leaves);
    const uint64_t single = tree.leaves - shape.paired;
    AddSegments(harvest, tree.group, {.nodes = from + shape.paired * kDigestBytes, .parents = to}, single);
    AddSegments(harvest, tree.group, {.nodes = from, .parents = to + single * kDigestBytes, .levels = 1},
                shape.paired);
    from += tree.leaves * kDigestBytes;
    to += shape.width * kDigestBytes;
    tree.count = tree.width = shape.width;
  };
  co_yield RunWave(harvest, trees, 0, leaves, add);
}

// 0 if the tree ends in this tier. The open one keeps at least a node, so it is always here when it closes.
inline uint64_t MerkleStage::NodesToSendUp(const Harvest& harvest, const Tree& tree) const {
  if (tree.group == harvest.round.group_sizes.size()) return (tree.count - 1) / kSegmentNodes * kSegmentNodes;
  return tree.width > uint64_t{1} << tier_levels_ ? tree.count : 0;
}

// Takes the trees from `tier` to the next, or to their roots. Leaves in `trees` those that have new nodes
// there.
Script MerkleStage::Climb(Harvest& harvest, std::vector<Tree>& trees, size_t tier, uint32_t level) {
  const auto parents_of = [&](uint64_t nodes) { return DivideUp(nodes, uint64_t{1} << tier_levels_); };
  const size_t open_group = harvest.round.group_sizes.size();
  if (tiers_.size() == tier + 1) tiers_.emplace_back();
  Stash& above = tiers_[tier + 1];
  // These belong to the first tree, which left them in an earlier round.
  const uint64_t waiting = above.size();
  uint64_t used = 0;
  uint64_t parents = 0;
  for (const Tree& tree : trees) {
    const uint64_t sent = NodesToSendUp(harvest, tree);
    used += tree.group == open_group ? sent : tree.count;
    parents += parents_of(sent);
  }
  co_yield Extend(above, parents, /*keeps_positions=*/false);

  std::vector<Tree> higher;
  uint8_t* from = tiers_[tier].Digest(0);
  uint8_t* to = above.Digest(waiting);
  const auto add = [&](const Tree& tree) {
    Segment segment{.nodes = from, .leaves = tree.leaves, .level = static_cast<uint8_t>(level)};
    uint64_t count = NodesToSendUp(harvest, tree);
    if (count != 0) {
      segment.parents = to;
      segment.levels = tier_levels_;
      to += parents_of(count) * kDigestBytes;
      higher.push_back({parents_of(count) + (tree.group == 0 ? waiting : 0), parents_of(tree.width),
                        tree.leaves, tree.group});
    } else if (tree.group != open_group) {
      count = tree.count;
      segment.parents = harvest.roots + tree.group * kDigestBytes;
      // An empty tree has no nodes, so its root is just copied.
      if (tree.leaves == 0) return AddSegments(harvest, tree.group, {harvest.empty_root, segment.parents}, 1);
      segment.levels = LevelsAbove(spec_, level, tree.width);
      segment.mixes = spec_.mix_in_length;
    }
    AddSegments(harvest, tree.group, segment, count);
    from += count * kDigestBytes;
  };
  co_yield RunWave(harvest, trees, tier, used, add);
  trees = std::move(higher);
}

// Cuts `count` nodes into segments like `like`. It runs for each tree, and a segment that is built in memory
// and then copied would stall on its narrow fields.
[[gnu::always_inline]] inline void MerkleStage::AddSegments(Harvest& harvest, size_t group,
                                                            const Segment& like, uint64_t count) {
  for (uint64_t first = 0; first < count; first += kSegmentNodes) {
    Segment& segment = harvest.segments.emplace_back();
    segment.nodes = like.nodes + first * kDigestBytes;
    segment.parents =
        like.parents + (first >> std::min<uint32_t>(like.levels, kSegmentLevels)) * kDigestBytes;
    segment.leaves = like.leaves;
    segment.count = std::min(count - first, kSegmentNodes);
    segment.level = like.level;
    segment.levels = like.levels;
    segment.mixes = like.mixes;
    harvest.groups.push_back(group);
  }
}

Script MerkleStage::RunSegments(Harvest& harvest, uint64_t tile_nodes) {
  const size_t count = harvest.segments.size();
  const auto* segments = PinnedCopy<Segment>(harvest.segments);
  auto* twins = Pinned<uint8_t>(count);
  // With a depth, even a segment of one node may have dozens of levels.
  const size_t tile_segments = spec_.depth ? kTableEntries : TileSize(4 * kTableEntries);
  for (size_t next = 0; next < count;) {
    Tile tile{.op = Op::kMerkle, .output = twins + next};
    tile.merkle = {segments + next, harvest.zero_roots, spec_.scheme};
    tile.count = FillTile(std::span(harvest.segments).subspan(next, std::min(tile_segments, count - next)),
                          tile_nodes);
    next += tile.count;
    co_yield Run(tile);
  }
  co_yield Barrier();
  const std::string_view flags(reinterpret_cast<const char*>(twins), count);
  for (size_t i = flags.find(1); i != std::string_view::npos; i = flags.find(1, i + 1))
    harvest.mutated.insert(harvest.groups[i]);
  harvest.segments.clear();
  harvest.groups.clear();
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
  for (auto group = harvest.mutated.lower_bound(input.first_group);
       group != harvest.mutated.end() && *group < input.end_group; ++group)
    marks.mutated_groups.push_back(round.first_group + *group);
  for (size_t group = input.first_group; proves_ && group < input.end_group; ++group) {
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
