#include "region.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "absl/time/time.h"
#include "common/file_descriptor.h"
#include "common/status.h"
#include "hashmesh/v1/region.pb.h"

namespace hashmesh {
namespace {

// Holding the connection open is what holds the region.
struct Region {
  ~Region() {
    if (memory.data != nullptr) munmap(memory.data, memory.size_bytes);
  }

  FileDescriptor connection;
  std::string id;
  std::string instance;
  Buffer::Memory memory;
};

// Reads one packet into `message`, and returns the descriptor that came with it, if any.
absl::StatusOr<FileDescriptor> Receive(const FileDescriptor& connection,
                                       google::protobuf::MessageLite& message) {
  std::array<char, 4096> packet{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec vector{.iov_base = packet.data(), .iov_len = packet.size()};
  msghdr header{
      .msg_iov = &vector, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection.get(), &header, MSG_CMSG_CLOEXEC));
  if (size < 0 && errno == EAGAIN) return absl::DeadlineExceededError("the region socket did not answer");
  if (size < 0) return absl::ErrnoToStatus(errno, "cannot read the region socket");
  if (size == 0) return absl::UnavailableError("the daemon closed the region socket");

  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&fd, CMSG_DATA(rights), sizeof(fd));
  }
  FileDescriptor passed(fd);
  if ((header.msg_flags & MSG_CTRUNC) != 0) {
    return Exhausted("cannot receive a region: too many open files");
  }
  if ((header.msg_flags & MSG_TRUNC) != 0 || !message.ParseFromArray(packet.data(), static_cast<int>(size))) {
    return absl::InternalError("the region socket sent a malformed packet");
  }
  return passed;
}

absl::StatusOr<FileDescriptor> Dial(const v1::DescribeResponse& daemon, std::chrono::milliseconds timeout) {
  const std::string& path = daemon.region_socket();
  if (path.empty()) return absl::FailedPreconditionError("the daemon does not offer shared memory");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) {
    return absl::FailedPreconditionError("the path of the daemon's region socket is too long");
  }
  path.copy(address.sun_path, path.size());

  FileDescriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const int fd = connection.get();
  const timeval limit = absl::ToTimeval(absl::FromChrono(timeout));
  if (!connection.valid() || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) != 0 ||
      setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) != 0 ||
      TEMP_FAILURE_RETRY(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof(address))) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot open the daemon's region socket " + path);
  }

  v1::RegionGreeting greeting;
  HASHMESH_TRY(Receive(connection, greeting).status());
  if (greeting.instance() != daemon.instance()) {
    return absl::FailedPreconditionError("the region socket " + path + " belongs to another daemon");
  }
  return connection;
}

}  // namespace

absl::StatusOr<Buffer> AllocatePrivate(size_t size_bytes) {
  struct Block {
    ~Block() { std::free(memory.data); }
    Buffer::Memory memory;
  };
  auto block = std::make_shared<Block>();
  block->memory = {.data = static_cast<char*>(std::calloc(size_bytes, 1)), .size_bytes = size_bytes};
  if (block->memory.data == nullptr) return Exhausted("no memory for a buffer of ", size_bytes, " bytes");
  return Buffer({block, &block->memory});
}

absl::Status ProbeRegions(const v1::DescribeResponse& daemon, std::chrono::milliseconds timeout) {
  return Dial(daemon, timeout).status();
}

absl::StatusOr<Buffer> CreateRegion(const v1::DescribeResponse& daemon, size_t size_bytes,
                                    std::chrono::milliseconds timeout) {
  auto region = std::make_shared<Region>();
  HASHMESH_ASSIGN_OR_RETURN(region->connection, Dial(daemon, timeout));

  v1::RegionRequest request;
  request.set_size(size_bytes);
  const std::string packet = request.SerializeAsString();
  if (TEMP_FAILURE_RETRY(send(region->connection.get(), packet.data(), packet.size(), MSG_NOSIGNAL)) < 0) {
    return absl::ErrnoToStatus(errno, "cannot ask for a region");
  }

  v1::RegionGrant grant;
  HASHMESH_ASSIGN_OR_RETURN(const FileDescriptor memfd, Receive(region->connection, grant));
  if (grant.error_code() != 0) {
    return absl::Status(static_cast<absl::StatusCode>(grant.error_code()), grant.error_message());
  }
  if (grant.id().empty() || !memfd.valid()) return absl::InternalError("the daemon's grant holds no region");

  // One call maps every page, which is far cheaper than a fault for each.
  void* data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memfd.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map a region");
  region->id = grant.id();
  region->instance = daemon.instance();
  region->memory = {.data = static_cast<char*>(data),
                    .size_bytes = size_bytes,
                    .region_id = region->id,
                    .instance = region->instance};
  return Buffer({region, &region->memory});
}

}  // namespace hashmesh
