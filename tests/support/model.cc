#include "tests/support/model.h"

#include <algorithm>
#include <set>

#include "tests/support/trees.h"

namespace hashmesh::test {
namespace {

struct Record {
  std::string bytes;
  uint64_t position;
};

using Records = std::vector<Record>;

bool Less(const std::string& a, const std::string& b, v1::ByteOrder order) {
  if (order == v1::BYTE_ORDER_BIG_ENDIAN) return a < b;
  size_t byte = 31;
  while (byte != 0 && a[byte] == b[byte]) --byte;
  return static_cast<uint8_t>(a[byte]) < static_cast<uint8_t>(b[byte]);
}

void Sort(Records& records, v1::ByteOrder order) {
  std::ranges::sort(records, [&](const Record& a, const Record& b) {
    return a.bytes == b.bytes ? a.position < b.position : Less(a.bytes, b.bytes, order);
  });
}

// Any stage but `merkle`.
void Apply(const v1::Stage& stage, Records& records, v1::HashResponse& results) {
  if (stage.has_hash()) {
    device::HashSpec hash = kEveryHash[stage.hash().algorithm() - 1];
    hash.rounds *= std::max(1U, stage.hash().iterations());
    for (Record& record : records) {
      record.bytes = Digest(hash, record.bytes);
      if (stage.hash().emit()) results.mutable_message_digests()->append(record.bytes);
    }
  } else if (stage.has_below()) {
    std::string target = stage.below().target();
    if (stage.below().order() == v1::BYTE_ORDER_LITTLE_ENDIAN) std::ranges::reverse(target);
    std::erase_if(records,
                  [&](const Record& record) { return Less(target, record.bytes, stage.below().order()); });
  } else if (stage.has_smallest()) {
    Sort(records, stage.smallest().order());
    records.resize(std::min<size_t>(records.size(), stage.smallest().k()));
  } else if (stage.has_sort()) {
    Sort(records, v1::BYTE_ORDER_BIG_ENDIAN);
  }
}

// Takes the positions that it proves out of `unproved`. Returns whether the records make a tree.
bool AddTree(const v1::MerkleStage& stage, const Records& records, std::set<uint64_t>& unproved,
             v1::HashResponse& results) {
  Messages leaves;
  std::vector<bool> wanted;
  std::vector<std::pair<uint64_t, size_t>> proved;
  for (const auto& [bytes, position] : records) {
    wanted.push_back(stage.prove_all() || unproved.erase(position) != 0);
    if (wanted.back()) proved.emplace_back(position, leaves.size());
    leaves.push_back(stage.leaves() == v1::MerkleStage::LEAVES_DATA ? LeafHash(stage.scheme(), bytes)
                                                                    : bytes);
  }
  const std::optional<Tree> tree = BuildTree(stage, leaves, wanted);
  if (!tree) return false;
  const uint64_t group = results.group_ends_size();
  results.mutable_digests()->append(tree->root);
  if (tree->mutated) results.add_mutated_groups(group);
  std::ranges::sort(proved);
  for (const auto& [position, index] : proved) {
    v1::Proof& proof = *results.add_proofs();
    proof.set_position(position);
    proof.set_group(group);
    proof.set_leaf(leaves[index]);
    proof.set_leaf_index(index);
    proof.set_leaf_count(leaves.size());
    proof.set_siblings(tree->siblings[index]);
  }
  return true;
}

template <class List, class Equal = std::equal_to<>>
std::string ListDifference(const std::string& field, const List& actual, const List& expected,
                           Equal equal = {}) {
  const auto [left, right] =
      std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end(), equal);
  if (left == actual.end() && right == expected.end()) return "";
  return field + "[" + std::to_string(left - actual.begin()) + "] of " + std::to_string(actual.size()) +
         ", expected " + std::to_string(expected.size());
}

}  // namespace

Expected Model(const v1::HashRequest& request, const std::vector<Messages>& groups) {
  const v1::Stage& last = *request.pipeline().rbegin();
  const bool gives_positions = GivesPositions(request);
  const bool has_groups = HasGroups(request);
  std::set<uint64_t> unproved(last.merkle().prove().begin(), last.merkle().prove().end());
  v1::HashResponse results;
  uint64_t position = 0;
  for (const Messages& group : groups) {
    Records records;
    for (const std::string& message : group) records.push_back({message, position++});
    for (const v1::Stage& stage : request.pipeline()) Apply(stage, records, results);
    if (last.has_merkle()) {
      if (!AddTree(last.merkle(), records, unproved, results)) return {std::move(results), true};
      records.clear();
    }
    for (const Record& record : records) {
      results.mutable_digests()->append(record.bytes);
      if (gives_positions) results.add_positions(record.position);
    }
    results.set_count(results.digests().size() / 32);
    if (has_groups) results.add_group_ends(results.count());
  }
  return {std::move(results), !unproved.empty()};
}

bool HasGroups(const v1::HashRequest& request) {
  return std::any_of(request.pipeline().begin(), request.pipeline().end(),
                     [](const v1::Stage& stage) { return !stage.has_hash() && !stage.has_below(); });
}

bool GivesPositions(const v1::HashRequest& request) {
  return !request.pipeline().rbegin()->has_merkle() &&
         std::any_of(request.pipeline().begin(), request.pipeline().end(),
                     [](const v1::Stage& stage) { return !stage.has_hash(); });
}

std::string Difference(const v1::HashResponse& actual, const v1::HashResponse& expected) {
  const auto same_proof = [](const v1::Proof& a, const v1::Proof& b) {
    return a.SerializeAsString() == b.SerializeAsString();
  };
  for (const std::string& difference :
       {ListDifference("group_ends", actual.group_ends(), expected.group_ends()),
        ListDifference("positions", actual.positions(), expected.positions()),
        ListDifference("digests", actual.digests(), expected.digests()),
        ListDifference("message_digests", actual.message_digests(), expected.message_digests()),
        ListDifference("mutated_groups", actual.mutated_groups(), expected.mutated_groups()),
        ListDifference("proofs", actual.proofs(), expected.proofs(), same_proof)}) {
    if (!difference.empty()) return difference;
  }
  return actual.count() == expected.count() ? "" : "count";
}

}  // namespace hashmesh::test
