#include "server/access.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/address.h"

namespace hashmesh::server {
namespace {

constexpr std::chrono::milliseconds kReloadPeriod(250);

using Headers = std::multimap<grpc::string_ref, grpc::string_ref>;

absl::string_view Header(const Headers& headers, const char* name) {
  const auto found = headers.find(name);
  return found == headers.end() ? absl::string_view()
                                : absl::string_view(found->second.data(), found->second.size());
}

class TokenGate : public grpc::AuthMetadataProcessor {
 public:
  TokenGate(const Tokens& tokens, std::function<void(Method)> on_refused)
      : tokens_(tokens), on_refused_(std::move(on_refused)) {}

  [[nodiscard]] bool IsBlocking() const override { return false; }

  grpc::Status Process(const Headers& headers, grpc::AuthContext* /*peer*/, OutputMetadata* /*consumed*/,
                       OutputMetadata* /*response*/) override {
    const absl::string_view path = Header(headers, ":path");
    if (path == kHealthCheckPath || path == kHealthWatchPath) return grpc::Status::OK;
    const absl::Status status = tokens_.Check(Header(headers, "authorization"));
    if (status.ok()) return grpc::Status::OK;
    const auto* name = std::ranges::find(kMethodNames, path.substr(path.rfind('/') + 1));
    if (name != kMethodNames.end()) on_refused_(static_cast<Method>(name - kMethodNames.begin()));
    return {grpc::UNAUTHENTICATED, std::string(status.message())};
  }

 private:
  const Tokens& tokens_;
  const std::function<void(Method)> on_refused_;
};

absl::Status CheckOptions(const AccessOptions& options, const std::vector<std::string>& addresses) {
  const bool tls = !options.tls_cert.empty();
  if (tls == options.tls_key.empty()) return Invalid("--tls-cert and --tls-key: give both");
  if (!tls && !options.tls_client_ca.empty())
    return Invalid("--tls-client-ca: it needs --tls-cert and --tls-key");
  if (tls && !(options.tls_client_ca.empty() && options.token_file.empty())) return absl::OkStatus();
  for (const std::string& address : addresses) {
    if (IsUnixAddress(address) || IsLoopback(address)) continue;
    if (!options.insecure) {
      return Invalid("--listen: ", address,
                     " is beyond loopback, so it needs --tls-cert and --tls-key, and --tls-client-ca or "
                     "--token-file; or else --insecure");
    }
    spdlog::warn("--insecure: {} is beyond loopback, and {}", address,
                 tls ? "open to any client" : "not encrypted");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Access>> Access::Open(const AccessOptions& options,
                                                     const std::vector<std::string>& addresses) {
  HASHMESH_TRY(CheckOptions(options, addresses));
  std::unique_ptr<Access> access(new Access);
  if (!options.tls_cert.empty()) {
    std::vector<WatchedFiles::File> files = {{"--tls-cert", options.tls_cert},
                                             {"--tls-key", options.tls_key}};
    if (!options.tls_client_ca.empty()) files.push_back({"--tls-client-ca", options.tls_client_ca});
    HASHMESH_TRY(access->Watch(files, [&tls = access->tls_.emplace()](const WatchedFiles::Contents& pem) {
      return tls.Load(pem[0], pem[1], pem.size() > 2 ? std::optional(pem[2]) : std::nullopt);
    }));
  }
  if (!options.token_file.empty()) {
    Tokens& tokens = access->tokens_.emplace();
    HASHMESH_TRY(
        access->Watch({{"--token-file", options.token_file}},
                      [&tokens](const WatchedFiles::Contents& text) { return tokens.Load(text[0]); }));
    // Later on, an empty file is how the last token is revoked.
    if (tokens.size() == 0) return Invalid("--token-file: ", options.token_file, " holds no token");
  }
  if (access->watched_.empty()) return access;
  access->reloader_.emplace(kReloadPeriod, [&watched = access->watched_] {
    for (WatchedFiles& files : watched) files.Check();
  });
  return access;
}

absl::Status Access::Watch(std::vector<WatchedFiles::File> files, WatchedFiles::Load load) {
  return watched_.emplace_back(std::move(files), std::move(load)).LoadFirst();
}

std::shared_ptr<grpc::ServerCredentials> Access::CredentialsFor(
    const std::string& address, std::function<void(Method)> on_refused) const {
  if (!tls_ || IsUnixAddress(address)) return grpc::InsecureServerCredentials();
  std::shared_ptr<grpc::ServerCredentials> credentials = tls_->NewCredentials();
  if (tokens_)
    credentials->SetAuthMetadataProcessor(std::make_shared<TokenGate>(*tokens_, std::move(on_refused)));
  return credentials;
}

absl::Status Access::Check(const grpc::ServerContextBase& rpc) const {
  return tokens_ ? tokens_->Check(Header(rpc.client_metadata(), "authorization")) : absl::OkStatus();
}

}  // namespace hashmesh::server
