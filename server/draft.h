// One response in the making, which never grows past kResponseBytes. Each `Add` takes what fits, and says how
// much that was. Runs of digests are not copied, unless they are short: gRPC sends them from where the nodes
// wrote them. One thread at a time may call it.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <vector>

#include "device/batch.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "server/limits.h"

namespace hashmesh::server {

// What lies in the client's own memory is only counted.
inline bool IsInline(const device::Buffer& buffer) {
  return buffer.data != nullptr && buffer.place != device::Place::kShared;
}

grpc::Slice ToSlice(const google::protobuf::Message& message);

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

}  // namespace hashmesh::server
