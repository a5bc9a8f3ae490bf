#include "server/tls.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/status.h"

namespace hashmesh::server {
namespace {

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};
using Bio = std::unique_ptr<BIO, Free<BIO_free>>;
using Certificate = std::unique_ptr<X509, Free<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, Free<EVP_PKEY_free>>;
using Certificates = std::vector<Certificate>;

Bio Reading(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Or OpenSSL would ask at the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

absl::StatusOr<Certificates> ReadCertificates(const char* flag, const std::string& pem) {
  ERR_clear_error();
  const Bio bio = Reading(pem);
  Certificates certificates;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, NoPassphrase, nullptr))
    certificates.emplace_back(next);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return Invalid(flag, ": certificate ", certificates.size() + 1, " is damaged or cut short");
  if (certificates.empty()) return Invalid(flag, ": it holds no PEM certificate");
  return certificates;
}

absl::Status CheckIdentity(const Certificates& chain, EVP_PKEY* key) {
  if (key == nullptr) return Invalid("--tls-key: it holds no whole PEM private key without a passphrase");
  if (X509_check_private_key(chain.front().get(), key) != 1)
    return Invalid("--tls-key: it is not the key of the first certificate in --tls-cert");
  // This refuses what gRPC's own context would, such as a key that is too weak.
  const std::unique_ptr<SSL_CTX, Free<SSL_CTX_free>> context(SSL_CTX_new(TLS_server_method()));
  bool usable = SSL_CTX_use_certificate(context.get(), chain.front().get()) == 1;
  for (const Certificate& link : chain)
    usable = usable && SSL_CTX_add1_chain_cert(context.get(), link.get()) == 1;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return usable ? absl::OkStatus() : Invalid("--tls-cert: ", reason != nullptr ? reason : "it is not usable");
}

std::string ToPem(const Certificates& certificates, EVP_PKEY* key = nullptr) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (key != nullptr) PEM_write_bio_PrivateKey(bio.get(), key, nullptr, nullptr, 0, nullptr, nullptr);
  for (const Certificate& certificate : certificates) PEM_write_bio_X509(bio.get(), certificate.get());
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &text);
  return {text, size};
}

std::string PathOf(const FileDescriptor& copy) {
  return copy.valid() ? absl::StrCat("/proc/self/fd/", copy.get()) : "";
}

}  // namespace

absl::Status Tls::Load(const std::string& chain, const std::string& key,
                       const std::optional<std::string>& client_authorities) {
  HASHMESH_ASSIGN_OR_RETURN(const Certificates links, ReadCertificates("--tls-cert", chain));
  const Key private_key(PEM_read_bio_PrivateKey(Reading(key).get(), nullptr, NoPassphrase, nullptr));
  HASHMESH_TRY(CheckIdentity(links, private_key.get()));
  if (client_authorities) {
    HASHMESH_ASSIGN_OR_RETURN(const Certificates authorities,
                              ReadCertificates("--tls-client-ca", *client_authorities));
    HASHMESH_TRY(Replace(authorities_, ToPem(authorities)));
  }
  return Replace(identity_, ToPem(links, private_key.get()));
}

absl::Status Tls::Replace(FileDescriptor& copy, const std::string& text) {
  FileDescriptor next(memfd_create("hashmesh-tls", MFD_CLOEXEC));
  // gRPC reads the key and then the chain, and starts again if the file's time, in seconds, has changed.
  ++copies_;
  const timespec times[] = {{.tv_sec = copies_}, {.tv_sec = copies_}};
  if (!next.valid() || write(next.get(), text.data(), text.size()) != std::ssize(text) ||
      futimens(next.get(), times) != 0 || (copy.valid() && dup3(next.get(), copy.get(), O_CLOEXEC) < 0)) {
    return absl::ErrnoToStatus(errno, "--tls-cert: cannot copy it to memory");
  }
  if (!copy.valid()) copy = std::move(next);
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> Tls::NewCredentials() const {
  namespace tls = grpc::experimental;
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      PathOf(identity_), PathOf(identity_), PathOf(authorities_), /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  if (authorities_.valid()) options.watch_root_certs();
  options.set_cert_request_type(authorities_.valid()
                                    ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                    : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  return tls::TlsServerCredentials(options);
}

}  // namespace hashmesh::server
