// A daemon's certificate and key, and the authorities of its clients. One thread at a time may call it.
//
// gRPC can watch such files, but stops serving when it finds a bad or mismatched pair. So it watches copies
// in memory, and those are replaced only by what has been checked.
#pragma once

#include <absl/status/status.h>
#include <grpcpp/security/server_credentials.h>

#include <optional>
#include <string>

#include "common/file_descriptor.h"

namespace hashmesh::server {

class Tls {
 public:
  // Each is PEM. If it fails, what was loaded before stays in use.
  absl::Status Load(const std::string& chain, const std::string& key,
                    const std::optional<std::string>& client_authorities);

  // Needs a first `Load`. The credentials follow later ones within a second, for as long as this lives.
  [[nodiscard]] std::shared_ptr<grpc::ServerCredentials> NewCredentials() const;

 private:
  absl::Status Replace(FileDescriptor& copy, const std::string& text);

  FileDescriptor identity_;  // The key and the chain.
  FileDescriptor authorities_;
  time_t copies_ = 0;
};

}  // namespace hashmesh::server
