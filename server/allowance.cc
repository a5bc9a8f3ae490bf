#include "server/allowance.h"

#include "common/status.h"

namespace hashmesh::server {

absl::Status Allowance::TakeSeat() {
  HASHMESH_TRY(calls_.TakeSeat());
  seated_ = true;
  return absl::OkStatus();
}

void Allowance::LeaveSeat() {
  if (seated_.exchange(false)) calls_.LeaveSeat();
}

absl::Status Allowance::TakePipeline(const device::Pipeline& pipeline) {
  for (const device::StageSpec& stage : pipeline) {
    if (const auto* hash = std::get_if<device::HashSpec>(&stage)) hashes_per_message_ += hash->rounds;
    if (const auto* merkle = std::get_if<device::MerkleSpec>(&stage)) {
      hashes_per_message_ += merkle->leaves_are_data ? 2 : 1;
      // The decoder and the stage each keep the list.
      HASHMESH_TRY(TakeBytes(2 * merkle->prove.capacity() * sizeof(uint64_t)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> Allowance::TakeBatch(const device::Batch& batch, uint64_t request_bytes) {
  // A batch has at most 2^30 messages, and a message costs under 2^31 hashes.
  const uint64_t hashes = batch.records() * hashes_per_message_;
  if (hashes > hashes_limit_ - hashes_)
    return Exhausted("a call may take ", hashes_limit_, " hashes (--max-call-hashes)");
  hashes_ += hashes;
  // These two lists take more room than they did in the request.
  const uint64_t sizes_bytes = batch.sizes.place == device::Place::kShared ? 0 : batch.sizes.size;
  const uint64_t ends_bytes = batch.marks == nullptr ? 0 : batch.marks->group_ends.size() * sizeof(uint64_t);
  return TakeBytes(request_bytes + sizes_bytes + ends_bytes);
}

absl::StatusOr<uint64_t> Allowance::TakeBytes(uint64_t bytes) {
  if (bytes <= kSmallRequestBytes) return 0;
  HASHMESH_TRY(calls_.TakeBytes(bytes));
  queued_bytes_ += bytes;
  return bytes;
}

void Allowance::GiveBack(uint64_t bytes) {
  if (bytes == 0) return;
  queued_bytes_ -= bytes;
  calls_.GiveBackBytes(bytes);
}

}  // namespace hashmesh::server
