// One response in the making, which never grows past kResponseBytes. Each `Add` takes what fits, and says how
// much that was. Runs of digests are not copied, unless they are short: gRPC sends them from where the nodes
// wrote them. One thread at a time may call it.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <algorithm>
#include <vector>

#include "device/batch.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "server/encoding.h"
#include "server/limits.h"

namespace hashmesh::server {

class Draft {
 public:
  [[nodiscard]] uint64_t results() const { return fields_.count(); }

  // Up to `count` of the batch's records, from `first` on. `AttachDigests` must follow, once for all that
  // were added from this batch, so that a million groups do not cut their digests into a million runs.
  uint64_t AddResults(const device::Batch& batch, uint64_t first, uint64_t count);
  void AttachDigests(const device::Batch& batch, uint64_t first, uint64_t count);

  // From `first` to the end of `digests`.
  uint64_t AddMessageDigests(const device::Buffer& digests, uint64_t first);
  // After the results so far.
  bool AddGroupEnd();
  bool AddMutatedGroup(uint64_t group);
  bool AddProof(const device::Proof& proof);

  grpc::ByteBuffer Serialize(bool more) &&;

 private:
  // A field of digests, end to end.
  struct Digests {
    std::vector<grpc::Slice> runs;
    size_t size_bytes = 0;

    void Append(const device::Buffer& from, uint64_t first, uint64_t count);
    void MoveTo(std::vector<grpc::Slice>& slices, int field_number);
  };

  bool Spend(uint64_t bytes);

  v1::HashResponse fields_;  // All but the two below.
  Digests digests_;
  Digests message_digests_;
  uint64_t room_bytes_ = kResponseBytes;
};

// These run for each group.

inline uint64_t Draft::AddResults(const device::Batch& batch, uint64_t first, uint64_t count) {
  const uint64_t digest_bytes = IsInline(batch.data) ? device::kDigestBytes : 0;
  uint64_t added = 0;
  if (IsInline(batch.positions)) {
    const uint64_t* positions = batch.positions.As<uint64_t>() + first;
    for (; added < count && Spend(digest_bytes + VarintBytes(positions[added])); ++added) {
      fields_.add_positions(positions[added]);
    }
  } else {
    added = digest_bytes == 0 ? count : std::min(count, room_bytes_ / device::kDigestBytes);
    room_bytes_ -= added * digest_bytes;
  }
  fields_.set_count(results() + added);
  return added;
}

inline bool Draft::AddGroupEnd() {
  if (!Spend(VarintBytes(results()))) return false;
  fields_.add_group_ends(results());
  return true;
}

inline bool Draft::Spend(uint64_t bytes) {
  if (bytes > room_bytes_) return false;
  room_bytes_ -= bytes;
  return true;
}

}  // namespace hashmesh::server
