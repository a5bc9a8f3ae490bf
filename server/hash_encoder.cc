#include "server/hash_encoder.h"

#include "device/check.h"

namespace hashmesh::server {

std::optional<Response> HashEncoder::Next(device::Stream& stream) {
  while (batch_ || Take(stream)) {
    if (!AddEmitted() || !AddRecords() || !AddFindings()) return Build(false);
    const bool ends_answer = batch_->ends_answer;
    batch_.reset();
    if (ends_answer) return Build(true);
  }
  return std::nullopt;
}

bool HashEncoder::Take(device::Stream& stream) {
  batch_ = stream.Take();
  if (!batch_) return false;
  done_ = {};
  if (batch_->marks != nullptr && !batch_->marks->group_ends.empty()) ends_.push_back(batch_->marks);
  return true;
}

bool HashEncoder::AddEmitted() {
  done_.emitted += draft_.AddMessageDigests(batch_->emitted, done_.emitted);
  return done_.emitted * device::kDigestBytes == batch_->emitted.size;
}

bool HashEncoder::AddRecords() {
  const uint64_t first = done_.records;
  bool fits = true;
  while (fits && !ends_.empty() && ends_.front()->group_ends[ends_done_] <= records_ + Left()) {
    fits = AddGroups(ends_.front()->group_ends);
  }
  fits = fits && AddResults(Left());
  draft_.AttachDigests(*batch_, first, done_.records - first);
  return fits;
}

// As far as the batch goes.
[[gnu::flatten]] bool HashEncoder::AddGroups(std::span<const uint64_t> ends) {
  device::Check(ends[ends_done_] >= records_, "a group's end comes before the next group's records");
  for (const uint64_t last = records_ + Left(); ends_done_ < ends.size(); ++ends_done_) {
    if (ends[ends_done_] > last) return true;
    if (!AddResults(ends[ends_done_] - records_) || !draft_.AddGroupEnd()) return false;
  }
  ends_.pop_front();
  ends_done_ = 0;
  return true;
}

bool HashEncoder::AddResults(uint64_t wanted) {
  const uint64_t added = draft_.AddResults(*batch_, done_.records, wanted);
  done_.records += added;
  records_ += added;
  return added == wanted;
}

bool HashEncoder::AddFindings() {
  if (batch_->marks == nullptr) return true;
  const device::Marks& marks = *batch_->marks;
  for (; done_.mutated_groups < marks.mutated_groups.size(); ++done_.mutated_groups) {
    if (!draft_.AddMutatedGroup(marks.mutated_groups[done_.mutated_groups])) return false;
  }
  for (; done_.proofs < marks.proofs.size(); ++done_.proofs) {
    if (!draft_.AddProof(marks.proofs[done_.proofs])) return false;
  }
  return true;
}

Response HashEncoder::Build(bool ends_answer) {
  device::Check(!ends_answer || ends_.empty(), "a group's end is in the same answer as its records");
  return {std::exchange(draft_, {}).Serialize(!ends_answer), ends_answer};
}

}  // namespace hashmesh::server
