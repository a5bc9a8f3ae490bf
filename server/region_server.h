// Hands out regions over a Unix socket, as proto/hashmesh/v1/region.proto describes, and revokes each when
// its connection closes, which the kernel does for a client that dies. It runs on a thread of its own.
#pragma once

#include <filesystem>
#include <thread>
#include <vector>

#include "server/regions.h"

namespace hashmesh::server {

class RegionServer {
 public:
  // With an empty `path`, the socket goes in a new folder under the temporary one.
  static absl::StatusOr<std::unique_ptr<RegionServer>> Start(const std::string& path, std::string instance,
                                                             Regions& regions, const Limits& limits);
  // Revokes every region, and removes the socket.
  ~RegionServer();

  [[nodiscard]] std::string path() const { return path_; }

 private:
  struct Client {
    FileDescriptor socket;
    std::string region;  // Empty until it has one.
  };

  RegionServer(std::string instance, Regions& regions, const Limits& limits);
  absl::Status Listen(const std::string& path);
  void Run();
  void Greet();
  bool Serve(Client& client);
  void Drop(Client& client);

  const std::string instance_;
  Regions& regions_;
  const size_t most_clients_;
  std::filesystem::path path_;
  std::filesystem::path own_folder_;
  FileDescriptor listener_;
  FileDescriptor stop_;
  std::vector<Client> clients_;
  std::thread thread_;
};

}  // namespace hashmesh::server
