// Keeps strangers out: it gives the listeners their credentials, checks calls' tokens, and follows the files
// behind both. Any thread may call it. It must outlive the gRPC server.
#pragma once

#include <absl/status/statusor.h>
#include <grpcpp/server_context.h>

#include "device/host/ticker.h"
#include "server/access_options.h"
#include "server/method.h"
#include "server/tls.h"
#include "server/tokens.h"
#include "server/watched_files.h"

namespace hashmesh::server {

class Access {
 public:
  // Fails if a file is bad, or if one of the `addresses` would be open to strangers.
  static absl::StatusOr<std::unique_ptr<Access>> Open(const AccessOptions& options,
                                                      const std::vector<std::string>& addresses);

  // A TLS listener refuses a call without a token as its headers come, before gRPC reads any request, and
  // tells `on_refused`.
  [[nodiscard]] std::shared_ptr<grpc::ServerCredentials> CredentialsFor(
      const std::string& address, std::function<void(Method)> on_refused) const;

  // UNAUTHENTICATED if the call needs a token and has no good one. gRPC has no such hook for a plain
  // listener, so every call asks this too, whichever listener it came through.
  [[nodiscard]] absl::Status Check(const grpc::ServerContextBase& rpc) const;

 private:
  Access() = default;
  absl::Status Watch(std::vector<WatchedFiles::File> files, WatchedFiles::Load load);

  std::optional<Tls> tls_;
  std::optional<Tokens> tokens_;
  std::vector<WatchedFiles> watched_;
  std::optional<device::Ticker> reloader_;
};

}  // namespace hashmesh::server
