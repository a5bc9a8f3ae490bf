// Digests to hex, and hex to bytes. These are pure functions.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "hashmesh/stream.h"

namespace hashmesh::command {

inline constexpr size_t kHexDigestChars = 2 * sizeof(Digest);

// Writes kHexDigestChars digits, and returns their end.
char* PutHex(const Digest& digest, char* digits);

std::string_view WithoutHexPrefix(std::string_view digits);

// These read digits of either case. An error says what is wrong with them, and calls a digest `what`.
absl::Status FromHex(std::string_view digits, std::string& bytes);
absl::Status FromHex(std::string_view digits, const char* what, Digest& digest);

}  // namespace hashmesh::command
