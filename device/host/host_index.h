// The host's half of an index: it owns the memory that table/layout.h describes. Apart from Index's calls and
// the gate, only a stream whose turn it is may use it, and only a writer may change it.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "device/host/arena.h"
#include "device/host/gate.h"
#include "device/index.h"
#include "device/table/layout.h"

namespace hashmesh::device {

class HostIndex : public Index {
 public:
  // Bytes that must reach the device before the table is used again.
  struct Upload {
    void* to;
    std::vector<uint8_t*> chunks;
  };

  HostIndex(std::shared_ptr<Arena> memory, std::shared_ptr<Journal> journal);

  [[nodiscard]] IndexStats ReadStats() const override;
  void Close(absl::Status reason) override;
  [[nodiscard]] absl::Status closed() const;

  Gate& gate() { return gate_; }
  [[nodiscard]] Journal* journal() const { return journal_.get(); }
  [[nodiscard]] const TableView& view() const { return view_; }

  // Allocates all that adding `keys` could take, and returns how many buckets the table should have by then.
  absl::StatusOr<uint32_t> MakeRoom(uint64_t keys);
  std::vector<Upload> TakeUploads();
  // The most chunks that those can list.
  [[nodiscard]] size_t MostChunks(uint64_t keys) const;

  void SetBuckets(uint32_t buckets) { view_.buckets = buckets; }
  // Accounts for a writer's turn, and frees the room that it did not use.
  void EndTurn(const TurnCounts& taken, uint64_t removed);
  void CountLookups(uint64_t lookups, uint64_t hits);

 private:
  struct Pool {
    size_t chunk_bytes;
    uint64_t chunk_items;
    std::vector<Buffer> chunks;
    Buffer directory;       // On the device: the chunks' addresses.
    Buffer next_directory;  // A larger one, until the upload.
    size_t uploaded = 0;    // How many of those are right.
  };

  bool Grow(Pool& pool, uint64_t items);
  static void Trim(Pool& pool, uint64_t items);

  const std::shared_ptr<Arena> memory_;
  const std::shared_ptr<Journal> journal_;
  Gate gate_;
  TableView view_{};
  Pool buckets_{kChunkSlabs * sizeof(Slab), kChunkSlabs};
  Pool overflow_{kChunkSlabs * sizeof(Slab), kChunkSlabs};
  Pool entries_{sizeof(EntryChunk), kChunkEntries};

  mutable std::mutex mutex_;  // Guards these two.
  IndexStats stats_;
  absl::Status closed_;
};

}  // namespace hashmesh::device
