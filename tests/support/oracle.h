// Right answers, and inputs to ask about. SHA-256 and SHA3-256 come from OpenSSL. It has neither Keccak-256
// nor BLAKE3, so those come from the serial hasher, which the published vectors and known answers pin down.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "device/pipeline.h"

namespace hashmesh::test {

using Messages = std::vector<std::string>;

inline constexpr device::HashSpec kSha256{device::Algorithm::kSha256, 1};
inline constexpr device::HashSpec kSha256d{device::Algorithm::kSha256, 2};
inline constexpr device::HashSpec kSha3{device::Algorithm::kSha3, 1};
inline constexpr device::HashSpec kKeccak{device::Algorithm::kKeccak, 1};
inline constexpr device::HashSpec kBlake3{device::Algorithm::kBlake3, 1};
inline constexpr device::HashSpec kEveryHash[] = {kSha256, kSha256d, kSha3, kKeccak, kBlake3};

std::string Digest(const device::HashSpec& hash, std::string_view message);
// End to end.
std::string Digests(const device::HashSpec& hash, const Messages& messages);

std::string RandomBytes(size_t size, uint64_t seed);
// Sizes are uniform from `least` to `most`.
Messages RandomMessages(size_t count, size_t least, size_t most, uint64_t seed);
Messages Split(std::string_view bytes, size_t size);
std::string Join(const Messages& messages);

std::string Hex(std::string_view bytes);
std::string Unhex(std::string_view hex);

}  // namespace hashmesh::test
