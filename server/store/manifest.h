// The file that says what an index's folder holds. It is replaced whole, so a crash leaves the old one or the
// new. One thread at a time may use a folder's.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

namespace hashmesh::server::store {

struct Manifest {
  std::string name;
  bool keys_only = false;
  // In the order in which they are replayed. There is at least one.
  std::vector<uint64_t> segments;

  static absl::StatusOr<Manifest> Read(const std::string& folder);
  // The segments must have been synced. After a failure either manifest may be in force.
  [[nodiscard]] absl::Status Write(const std::string& folder) const;
};

// Deletes the segments that the manifest in force does not list.
absl::Status SweepSegments(const std::string& folder);

}  // namespace hashmesh::server::store
