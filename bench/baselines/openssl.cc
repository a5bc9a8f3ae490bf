// OpenSSL at its fastest. SHA256() looks its algorithm up for every message, and EVP allocates for each, so
// SHA-256 uses the deprecated low-level calls. SHA3 has none, and uses a fetched algorithm and one context.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "bench/baselines/cpu.h"

namespace hashmesh::bench {
namespace {

void Sha256(const void* data, size_t size_bytes, Digest& digest) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, data, size_bytes);
  SHA256_Final(digest.data(), &context);
}

void Sha3Range(const Messages& messages, size_t begin, size_t end, Digest* digests) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA3-256", nullptr);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  for (size_t i = begin; i < end; ++i) {
    if (!EVP_DigestInit_ex2(context.get(), algorithm, nullptr) ||
        !EVP_DigestUpdate(context.get(), messages[i].data(), messages[i].size()) ||
        !EVP_DigestFinal_ex(context.get(), digests[i].data(), nullptr)) {
      Fail("OpenSSL's SHA3-256 failed");
    }
  }
}

void HashRange(const HashSpec& spec, const Messages& messages, size_t begin, size_t end, Digest* digests) {
  if (spec == kSha3) {
    Sha3Range(messages, begin, end, digests);
  } else if (spec.algorithm == kSha256.algorithm) {
    for (size_t i = begin; i < end; ++i) digests[i] = OpenSslSha256(messages[i], spec.rounds);
  } else {
    Fail("OpenSSL has no such algorithm");
  }
}

}  // namespace

CpuHasher OpenSsl() { return {"OpenSSL", HashRange}; }

Digest OpenSslSha256(std::string_view message, uint32_t rounds) {
  Digest digest;
  Sha256(message.data(), message.size(), digest);
  while (--rounds != 0) Sha256(digest.data(), digest.size(), digest);
  return digest;
}

}  // namespace hashmesh::bench
