// Reads a segment back, and tells a torn tail from damage. It blocks on the disk, and changes nothing.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <string>

#include "device/table/entry.h"

namespace hashmesh::server::store {

using FrameVisitor = std::function<absl::Status(std::span<const device::IndexEntry> entries, bool removed)>;

// Visits the frames of every whole turn, in order, and returns the offset at which they end. Fails with
// DATA_LOSS if any that had been synced is wrong or missing.
absl::StatusOr<uint64_t> ReadSegment(const std::string& folder, uint64_t id, const FrameVisitor& visit);

}  // namespace hashmesh::server::store
