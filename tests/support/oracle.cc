#include "tests/support/oracle.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <openssl/evp.h>

#include <cstring>
#include <random>

#include "device/hash/serial_hasher.h"

namespace hashmesh::test {

std::string Digest(const device::HashSpec& hash, std::string_view message) {
  static EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  static EVP_MD* const sha3 = EVP_MD_fetch(nullptr, "SHA3-256", nullptr);
  std::string digest(device::kDigestBytes, '\0');
  auto* out = reinterpret_cast<uint8_t*>(digest.data());
  for (uint32_t round = 0; round < hash.rounds; ++round, message = digest) {
    if (hash.algorithm == device::Algorithm::kSha256 || hash.algorithm == device::Algorithm::kSha3) {
      EVP_Digest(message.data(), message.size(), out, nullptr,
                 hash.algorithm == device::Algorithm::kSha3 ? sha3 : sha256, nullptr);
    } else {
      device::SerialHasher hasher;
      hasher.Start(hash.algorithm);
      hasher.Update(reinterpret_cast<const uint8_t*>(message.data()), message.size());
      hasher.Finish(out);
    }
  }
  return digest;
}

std::string Digests(const device::HashSpec& hash, const Messages& messages) {
  std::string digests;
  for (const std::string& message : messages) digests += Digest(hash, message);
  return digests;
}

std::string RandomBytes(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size + 8, '\0');
  for (size_t i = 0; i < size; i += 8) {
    const uint64_t word = random();
    memcpy(&bytes[i], &word, sizeof(word));
  }
  bytes.resize(size);
  return bytes;
}

Messages RandomMessages(size_t count, size_t least, size_t most, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<size_t> sizes(count);
  size_t total = 0;
  for (size_t& size : sizes) total += size = least + random() % (most - least + 1);
  const std::string bytes = RandomBytes(total, seed);
  Messages messages;
  messages.reserve(count);
  for (const size_t size : sizes) messages.push_back(bytes.substr(total -= size, size));
  return messages;
}

Messages Split(std::string_view bytes, size_t size) {
  Messages messages;
  for (size_t i = 0; i < bytes.size(); i += size) messages.emplace_back(bytes.substr(i, size));
  return messages;
}

std::string Join(const Messages& messages) { return absl::StrJoin(messages, ""); }
std::string Hex(std::string_view bytes) { return absl::BytesToHexString({bytes.data(), bytes.size()}); }
std::string Unhex(std::string_view hex) { return absl::HexStringToBytes({hex.data(), hex.size()}); }

}  // namespace hashmesh::test
