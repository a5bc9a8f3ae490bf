#include "server/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/status.h"

namespace hashmesh::server {
namespace {

absl::StatusOr<sockaddr_un> AddressOf(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return Invalid("a socket's path has 1 to ", sizeof(address.sun_path) - 1, " bytes, unlike '", path, "'");
  }
  path.copy(address.sun_path, path.size());
  return address;
}

FileDescriptor PacketSocket() {
  return FileDescriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

absl::Status ClaimSocketPath(const std::string& path) {
  HASHMESH_ASSIGN_OR_RETURN(const sockaddr_un address, AddressOf(path));
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return absl::OkStatus();
  if (!S_ISSOCK(file.st_mode))
    return absl::AlreadyExistsError(absl::StrCat(path, " exists and is not a socket"));
  // A live socket of another type answers EPROTOTYPE.
  const FileDescriptor probe = PacketSocket();
  if (!probe.valid()) return absl::ErrnoToStatus(errno, "cannot make a socket");
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 ||
      errno != ECONNREFUSED) {
    return absl::AlreadyExistsError(absl::StrCat(path, " is already in use"));
  }
  return unlink(path.c_str()) == 0 ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot replace " + path);
}

absl::StatusOr<FileDescriptor> ListenPrivately(const std::string& path) {
  HASHMESH_TRY(ClaimSocketPath(path));
  const sockaddr_un address = *AddressOf(path);
  FileDescriptor listener = PacketSocket();
  // Nobody can connect before `listen`, and by then the mode is set.
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      chmod(path.c_str(), 0660) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, "cannot listen on " + path);
  }
  return listener;
}

}  // namespace hashmesh::server
