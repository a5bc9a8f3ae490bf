#include "server/region_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>

#include "common/status.h"
#include "hashmesh/v1/region.pb.h"
#include "server/unix_socket.h"

namespace hashmesh::server {
namespace {

// Room for clients that are yet to ask, so that those over the limit hear why.
constexpr size_t kSpareClients = 64;

bool Send(const FileDescriptor& socket, const google::protobuf::MessageLite& message,
          const FileDescriptor& passed = FileDescriptor()) {
  std::string bytes = message.SerializeAsString();
  iovec data{bytes.data(), bytes.size()};
  msghdr packet{.msg_iov = &data, .msg_iovlen = 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  if (passed.valid()) {
    packet.msg_control = control;
    packet.msg_controllen = sizeof(control);
    cmsghdr* header = CMSG_FIRSTHDR(&packet);
    *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int fd = passed.get();
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
  }
  return sendmsg(socket.get(), &packet, MSG_NOSIGNAL) >= 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RegionServer>> RegionServer::Start(const std::string& path,
                                                                  std::string instance, Regions& regions,
                                                                  const Limits& limits) {
  std::unique_ptr<RegionServer> server(new RegionServer(std::move(instance), regions, limits));
  HASHMESH_TRY(server->Listen(path));
  server->thread_ = std::thread(&RegionServer::Run, server.get());
  return server;
}

RegionServer::RegionServer(std::string instance, Regions& regions, const Limits& limits)
    : instance_(std::move(instance)), regions_(regions), most_clients_(limits.regions + kSpareClients) {}

absl::Status RegionServer::Listen(const std::string& path) {
  std::error_code error;
  if (path.empty()) {
    std::string folder = std::filesystem::temp_directory_path(error) / "hashmesh-XXXXXX";
    if (error || mkdtemp(folder.data()) == nullptr || chmod(folder.c_str(), 0750) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a temporary folder for --region-socket");
    }
    own_folder_ = folder;
  }
  path_ =
      std::filesystem::absolute(path.empty() ? own_folder_ / "regions" : std::filesystem::path(path), error);
  stop_ = FileDescriptor(eventfd(0, EFD_CLOEXEC));
  if (!stop_.valid()) return absl::ErrnoToStatus(errno, "cannot make an eventfd");
  HASHMESH_ASSIGN_OR_RETURN(listener_, ListenPrivately(path_));
  return absl::OkStatus();
}

RegionServer::~RegionServer() {
  if (thread_.joinable()) {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }
  for (Client& client : clients_) Drop(client);
  if (listener_.valid()) unlink(path_.c_str());
  if (!own_folder_.empty()) rmdir(own_folder_.c_str());
}

void RegionServer::Run() {
  for (std::vector<pollfd> polled;; polled.clear()) {
    for (const Client& client : clients_) polled.push_back({client.socket.get(), POLLIN, 0});
    polled.push_back({listener_.get(), POLLIN, 0});
    polled.push_back({stop_.get(), POLLIN, 0});
    if (poll(polled.data(), polled.size(), -1) < 0) continue;
    if (polled.back().revents != 0) return;
    // Older clients come first, so a region that is let go is free for one that is asked for after it.
    for (size_t i = 0; i < clients_.size(); ++i) {
      if (polled[i].revents != 0 && !Serve(clients_[i])) Drop(clients_[i]);
    }
    const bool knocked = polled[clients_.size()].revents != 0;
    std::erase_if(clients_, [](const Client& client) { return !client.socket.valid(); });
    if (knocked) Greet();
  }
}

void RegionServer::Greet() {
  FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  v1::RegionGreeting greeting;
  greeting.set_instance(instance_);
  if (socket.valid() && clients_.size() < most_clients_ && Send(socket, greeting))
    clients_.push_back({std::move(socket)});
}

// Returns whether the connection stays open.
bool RegionServer::Serve(Client& client) {
  if (!client.region.empty()) return false;
  char bytes[256];
  const ssize_t size = recv(client.socket.get(), bytes, sizeof(bytes), 0);
  if (size < 0) return errno == EAGAIN;
  v1::RegionRequest request;
  const bool known = request.ParseFromArray(bytes, static_cast<int>(size)) &&
                     v1::RegionRequest::GetReflection()->GetUnknownFields(request).empty();
  const absl::StatusOr<Regions::Grant> grant =
      known ? regions_.Create(request.size())
            : Invalid("the packet is not a RegionRequest that this version knows");
  v1::RegionGrant answer;
  if (!grant.ok()) {
    answer.set_error_code(grant.status().raw_code());
    answer.set_error_message(std::string(grant.status().message()));
    Send(client.socket, answer);
    return false;
  }
  client.region = grant->id;
  answer.set_id(grant->id);
  return Send(client.socket, answer, grant->memory);
}

void RegionServer::Drop(Client& client) {
  if (!client.region.empty()) regions_.Revoke(client.region);
  client = Client();
}

}  // namespace hashmesh::server
