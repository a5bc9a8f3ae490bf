#include "auditor.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/status.h"

namespace hashmesh {
namespace {

template <typename... Words>
[[gnu::cold]] absl::Status Gave(Words... words) {
  return absl::DataLossError(absl::StrCat("the daemon gave ", words...));
}

bool IsDue(uint64_t count, uint64_t due, bool exact) { return exact ? count == due : count <= due; }

// Any positions that the results from `begin` to `end` have must be those of the group's messages.
absl::Status CheckInGroup(std::span<const uint64_t> positions, size_t begin, size_t end, uint64_t group,
                          uint64_t group_start, uint64_t group_messages) {
  for (size_t i = begin; i < std::min(end, positions.size()); ++i) {
    if (positions[i] - group_start >= group_messages)
      return Gave("position ", positions[i], " in group ", group, ", which does not hold it");
  }
  return absl::OkStatus();
}

// `number` must be the next of an ascending series that stays under `end`.
absl::Status Advance(const char* what, uint64_t number, uint64_t end, uint64_t& next) {
  if (number < next || number >= end) return Gave(what, " ", number, " out of turn");
  next = number + 1;
  return absl::OkStatus();
}

absl::StatusOr<std::span<const Digest>> AsDigests(const std::string& bytes) {
  if (bytes.size() % sizeof(Digest) != 0) return Gave(bytes.size(), " bytes as digests");
  return std::span(reinterpret_cast<const Digest*>(bytes.data()), bytes.size() / sizeof(Digest));
}

}  // namespace

absl::Status CheckCount(const char* what, uint64_t count, uint64_t due, bool exact) {
  if (IsDue(count, due, exact)) return absl::OkStatus();
  return Gave(count, " ", what, " where ", exact ? "" : "at most ", due, " were due");
}

Auditor::Auditor(const Pipeline& pipeline)
    : shape_(ShapeOf(pipeline)), counted_(shape_.gives_roots || !shape_.filters) {
  if (!shape_.gives_roots) return;
  const v1::MerkleStage& merkle = pipeline.back().merkle();
  proves_all_ = merkle.prove_all();
  named_proofs_ = std::set(merkle.prove().begin(), merkle.prove().end()).size();
}

absl::StatusOr<Results> Auditor::Read(const Due& due, uint64_t skipped, const Sidecar& sidecar,
                                      v1::HashResponse& response) {
  Results results;
  HASHMESH_TRY(ReadRecords(due, skipped, sidecar, response, results));
  HASHMESH_TRY(ReadGroups(due, response, results));
  HASHMESH_TRY(ReadTrees(response, results));
  HASHMESH_TRY(ReadEmitted(due, response, results));
  if (!response.more()) answer_results_ = answer_groups_ = 0;
  return results;
}

// Not sooner, since the daemon may wait for the end of input to refuse a position that never became a leaf.
absl::Status Auditor::CheckEnd() const {
  return proves_all_ ? CheckCount("proofs", proved_, leaves_, !shape_.filters)
                     : CheckCount("proofs", proved_, named_proofs_);
}

absl::Status Auditor::ReadRecords(const Due& due, uint64_t skipped, const Sidecar& sidecar,
                                  v1::HashResponse& response, Results& results) {
  const uint64_t count = response.count();
  HASHMESH_TRY(
      CheckCount("results", count, due.most_results - answer_results_, counted_ && !response.more()));
  const uint64_t inline_count = sidecar.digests == 0 ? count : 0;
  HASHMESH_TRY(CheckCount("bytes of digests", response.digests().size(), inline_count * sizeof(Digest)));
  HASHMESH_TRY(CheckCount("positions", response.positions_size(), shape_.gives_positions ? inline_count : 0));

  const auto* digests = reinterpret_cast<const Digest*>(response.digests().data());
  uint64_t* positions = response.mutable_positions()->mutable_data();
  if (sidecar.digests != 0) {
    digests = reinterpret_cast<const Digest*>(sidecar.region.data()) + answer_results_;
  }
  if (sidecar.positions != 0) {
    positions =
        reinterpret_cast<uint64_t*>(sidecar.region.data() + sidecar.positions_offset()) + answer_results_;
  }
  results.first_index = results_;
  results.digests = {digests, count};
  results.positions = {positions, shape_.gives_positions ? count : 0};
  for (size_t i = 0; skipped != 0 && i < results.positions.size(); ++i) positions[i] += skipped;
  results_ += count;
  answer_results_ += count;
  return shape_.has_groups ? absl::OkStatus() : CheckAscending(due, results.positions);
}

absl::Status Auditor::CheckAscending(const Due& due, std::span<const uint64_t> positions) {
  next_position_ = std::max(next_position_, due.first_position);
  if (positions.empty()) return absl::OkStatus();
  // A plain scan keeps up with the link. Only the first, and the last or the one at fault, need a closer
  // look.
  const auto before_fault = std::ranges::adjacent_find(positions, std::greater_equal());
  const uint64_t end = due.first_position + due.messages;
  HASHMESH_TRY(Advance("position", positions.front(), end, next_position_));
  if (before_fault != positions.end()) return Gave("position ", before_fault[1], " out of turn");
  return positions.size() == 1 ? absl::OkStatus()
                               : Advance("position", positions.back(), end, next_position_);
}

absl::Status Auditor::ReadGroups(const Due& due, const v1::HashResponse& response, Results& results) {
  const std::span<const uint32_t> ends(response.group_ends().data(), response.group_ends_size());
  results.first_group = groups_;
  results.group_ends = ends;
  HASHMESH_TRY(
      CheckCount("group ends", ends.size(), due.group_ends.count - answer_groups_, !response.more()));
  if (!shape_.has_groups) return absl::OkStatus();

  // There may be a group for each message, so the loop keeps its counts in registers.
  uint64_t start = group_start_;
  uint64_t earlier_results = group_results_;
  uint64_t leaves = leaves_;
  size_t begin = 0;
  const auto messages_of = [&](size_t i) {
    return due.first_position + due.group_ends[answer_groups_ + i] - start;
  };
  for (size_t i = 0; i < ends.size(); ++i) {
    const size_t end = ends[i];
    if (end < begin || end > results.digests.size()) return Gave("group end ", end, " out of turn");
    const uint64_t messages = messages_of(i);
    HASHMESH_TRY(CheckInGroup(results.positions, begin, end, groups_ + i, start, messages));
    const uint64_t count = std::exchange(earlier_results, 0) + end - begin;
    const uint64_t most = shape_.MostResults(messages);
    if (!IsDue(count, most, counted_)) return CheckCount("results in a group", count, most, counted_);
    begin = end;
    start += messages;
    leaves += std::min(messages, shape_.most_in_group);
  }
  if (const size_t end = results.digests.size(); begin != end) {
    if (answer_groups_ + ends.size() == due.group_ends.count)
      return Gave("results of a group that is still open");
    HASHMESH_TRY(
        CheckInGroup(results.positions, begin, end, groups_ + ends.size(), start, messages_of(ends.size())));
    earlier_results += end - begin;
  }
  group_start_ = start;
  group_results_ = earlier_results;
  leaves_ = leaves;
  answer_groups_ += ends.size();
  groups_ += ends.size();
  return absl::OkStatus();
}

absl::Status Auditor::ReadTrees(const v1::HashResponse& response, Results& results) {
  results.mutated_groups = {response.mutated_groups().data(),
                            static_cast<size_t>(response.mutated_groups_size())};
  const uint64_t trees = shape_.gives_roots ? results_ : 0;
  for (const uint64_t group : results.mutated_groups) {
    HASHMESH_TRY(Advance("mutated group", group, trees, next_mutated_group_));
  }

  proofs_.clear();
  for (const v1::Proof& given : response.proofs()) {
    HASHMESH_TRY(Advance("a proof of position", given.position(), UINT64_MAX, next_proved_position_));
    if (given.group() >= trees) return Gave("a proof in group ", given.group(), " before its root");
    HASHMESH_TRY(CheckCount("bytes of a leaf", given.leaf().size(), sizeof(Digest)));
    Proof& proof = proofs_.emplace_back(Proof{.position = given.position(),
                                              .group = given.group(),
                                              .leaf_index = given.leaf_index(),
                                              .leaf_count = given.leaf_count()});
    std::memcpy(proof.leaf.data(), given.leaf().data(), sizeof(Digest));
    HASHMESH_ASSIGN_OR_RETURN(proof.siblings, AsDigests(given.siblings()));
  }
  results.proofs = proofs_;
  proved_ += proofs_.size();
  return absl::OkStatus();
}

absl::Status Auditor::ReadEmitted(const Due& due, const v1::HashResponse& response, Results& results) {
  HASHMESH_ASSIGN_OR_RETURN(results.message_digests, AsDigests(response.message_digests()));
  const uint64_t owed = shape_.emits ? due.first_position + due.messages - emitted_ : 0;
  results.first_message = emitted_;
  emitted_ += results.message_digests.size();
  return CheckCount("digests of messages", results.message_digests.size(), owed, !response.more());
}

}  // namespace hashmesh
