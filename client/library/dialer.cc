#include "dialer.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <sys/socket.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"

namespace hashmesh {

absl::StatusOr<std::shared_ptr<Dialer>> Dialer::Create(const ClientOptions& options) {
  const TlsOptions& tls = options.tls;
  if (tls.cert_file.empty() != tls.key_file.empty())
    return Invalid("give the client's TLS certificate and its key together");
  if (!options.token.empty() && !options.token_file.empty())
    return Invalid("give a token or a token file, not both");

  auto dialer = std::make_shared<Dialer>();
  dialer->options_ = options;
  if (!options.token.empty()) {
    HASHMESH_ASSIGN_OR_RETURN(dialer->options_.token, FirstToken(options.token));
  }
  HASHMESH_TRY(dialer->ca_.Load("the TLS CA file", tls.ca_file, PemCertificates));
  HASHMESH_TRY(dialer->cert_.Load("the TLS certificate file", tls.cert_file, PemCertificates));
  HASHMESH_TRY(dialer->key_.Load("the TLS key file", tls.key_file, PemKey));
  HASHMESH_TRY(dialer->token_.Load("the token file", options.token_file, FirstToken));
  return dialer;
}

bool Dialer::UsesTls(const Address& address) const {
  const TlsOptions& tls = options_.tls;
  return address.family != AF_UNIX &&
         (tls.enabled || !tls.ca_file.empty() || !tls.cert_file.empty() || !tls.server_name.empty());
}

absl::Status Dialer::Check(const Address& address) const {
  if (!has_token() || address.local || UsesTls(address) || options_.insecure) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the token would travel beyond loopback in plaintext; turn on TLS (--tls or --tls-ca), or allow this "
      "(--insecure)");
}

std::shared_ptr<grpc::Channel> Dialer::OpenChannel(const Address& address) {
  grpc::ChannelArguments arguments;
  // Otherwise every channel to one address shares one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A call that gRPC might retry holds on to the requests it has sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A proxy named in the environment would be sent even what is meant for loopback, token and all.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto keepalive_ms = static_cast<int>(std::clamp<int64_t>(options_.keepalive.count(), 1, INT32_MAX));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive_ms);
  // Newer versions of gRPC wait for a ping's answer by this one, a minute by default.
  arguments.SetInt("grpc.http2.ping_timeout_ms", keepalive_ms);
  // Or the pings stop while the client only waits.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);

  // The target is a number, so gRPC must be told the name.
  const std::string& host = options_.tls.server_name.empty() ? address.host : options_.tls.server_name;
  const std::string name = absl::StrContains(host, ':') ? "[" + host + "]" : host;
  if (!UsesTls(address)) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, name);
    return grpc::CreateCustomChannel(address.target, grpc::InsecureChannelCredentials(), arguments);
  }
  arguments.SetSslTargetNameOverride(name);
  return grpc::CreateCustomChannel(address.target,
                                   grpc::SslCredentials({.pem_root_certs = ca_.Latest(),
                                                         .pem_private_key = key_.Latest(),
                                                         .pem_cert_chain = cert_.Latest()}),
                                   arguments);
}

void Dialer::Authorize(grpc::ClientContext& context) {
  if (has_token())
    context.AddMetadata("authorization",
                        "Bearer " + (options_.token.empty() ? token_.Latest() : options_.token));
}

absl::Status Dialer::Explain(const Address& address, const absl::Status& failure) const {
  const std::string cause = LikelyCause(address, failure);
  return cause.empty() ? failure
                       : absl::Status(failure.code(), absl::StrCat(cause, " (", failure.message(), ")"));
}

// gRPC tells these apart only in its words, and a peer that dislikes a handshake just hangs up.
std::string Dialer::LikelyCause(const Address& address, const absl::Status& failure) const {
  if (absl::IsUnauthenticated(failure))
    return has_token() ? "the daemon refused the token" : "the daemon wants a token (--token-file)";
  const std::string text = absl::AsciiStrToLower(failure.message());
  const auto says = [&](auto... words) { return (absl::StrContains(text, words) || ...); };
  const bool hung_up =
      says("socket closed", "connection reset", "broken pipe", "end of tcp stream", "handshake read failed");
  if (!UsesTls(address))
    return hung_up && address.family != AF_UNIX ? "the peer hung up; if it uses TLS, give --tls or --tls-ca"
                                                : "";
  if (says("wrong version number", "wrong_version_number", "packet length too long"))
    return "the peer does not use TLS";
  if (says("verify failed", "verify_failed"))
    return "the daemon's certificate has expired, or its signer is not trusted (--tls-ca)";
  if (says("peer name", "hostname verification"))
    return "the daemon's certificate is for another name (--tls-server-name)";
  if (says("empty address list", "failed to create secure", "subchannel"))
    return "a TLS file is damaged, or the key is not the certificate's";
  if (!hung_up && !says("alert", "tsi_", "unwrap")) return "";
  return options_.tls.cert_file.empty()
             ? "the peer hung up; it may want a client certificate (--tls-cert and --tls-key)"
             : "the peer hung up; it may not trust the client's certificate";
}

}  // namespace hashmesh
