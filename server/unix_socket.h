// Unix sockets that the daemon listens on.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "common/file_descriptor.h"

namespace hashmesh::server {

// Fails if something listens at `path`, or if it is a file of another kind. Removes a socket that a dead
// process left.
absl::Status ClaimSocketPath(const std::string& path);

// A non-blocking SOCK_SEQPACKET socket that only the process's user and group can open.
absl::StatusOr<FileDescriptor> ListenPrivately(const std::string& path);

}  // namespace hashmesh::server
