// Moves whole entries into and out of an index's table, through a stream of its own. One thread at a time may
// call it, and each call blocks until the nodes have answered.
#pragma once

#include <span>

#include "device/engine.h"

namespace hashmesh::server::store {

class TableLink {
 public:
  TableLink(device::Engine& engine, std::shared_ptr<device::Index> table);

  // Sets or removes the entries, as if in order. It may hold them back until `Flush`.
  absl::Status Restore(std::span<const device::IndexEntry> entries, bool removed);
  absl::Status Flush();

  // See IndexOp::kScan.
  absl::StatusOr<device::IndexResults> Scan(uint64_t cursor);

 private:
  class Bell;

  absl::Status Load(std::span<const device::IndexEntry> entries);
  absl::StatusOr<device::IndexResults> Run(device::Buffer keys, device::IndexRequest request);

  device::Engine& engine_;
  const std::shared_ptr<device::Index> table_;
  const std::shared_ptr<Bell> bell_;
  std::unique_ptr<device::Stream> stream_;
  std::vector<device::IndexEntry> held_;
  bool held_removed_ = false;
};

}  // namespace hashmesh::server::store
