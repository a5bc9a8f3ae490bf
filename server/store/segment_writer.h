// Appends turns to one segment. One thread at a time may call it, and every call may block on the disk. After
// a failure of anything but `Allocate`, only `Abandon` may follow.
#pragma once

#include <span>

#include "device/batch.h"
#include "server/store/file.h"
#include "server/store/format.h"

namespace hashmesh::server::store {

inline std::span<const device::IndexEntry> EntriesOf(const device::Buffer& buffer) {
  return {buffer.As<device::IndexEntry>(), buffer.size / sizeof(device::IndexEntry)};
}

class SegmentWriter {
 public:
  // An empty segment, synced.
  static absl::StatusOr<SegmentWriter> Create(const std::string& folder);
  // Cuts off what lies beyond `end`, and syncs the rest.
  static absl::StatusOr<SegmentWriter> Resume(const std::string& folder, uint64_t id, uint64_t end);

  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] uint64_t size_bytes() const { return end_; }
  // What can be written with no risk of a full disk.
  [[nodiscard]] uint64_t spare_bytes() const { return allocated_ - end_; }

  // Makes `spare_bytes` at least this, or changes nothing.
  absl::Status Allocate(uint64_t bytes);
  // After a crash, they are all there or none is.
  absl::Status Write(std::span<const device::IndexEntry> entries, bool removed);
  absl::Status Sync();
  // Syncs everything, the header too, and gives back the spare bytes.
  absl::Status Seal();
  // Tries to cut off what was not synced. The kernel would show it to the next reader, though it may never
  // reach the disk.
  void Abandon();

 private:
  SegmentWriter(File file, uint64_t id, uint64_t end)
      : file_(std::move(file)), id_(id), synced_(end), started_(end), end_(end), allocated_(end) {}

  static absl::StatusOr<SegmentWriter> Open(const std::string& folder, uint64_t id, uint64_t end, int flags);

  File file_;
  uint64_t id_;
  // Offsets, in ascending order.
  uint64_t synced_;
  uint64_t started_;  // On its way to the disk.
  uint64_t end_;
  uint64_t allocated_;
};

}  // namespace hashmesh::server::store
