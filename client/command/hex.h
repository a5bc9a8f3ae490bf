// Digests to hex, and hex to bytes. These are pure functions.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "hashmesh/stream.h"

namespace hashmesh::command {

inline constexpr size_t kHexDigestChars = 2 * sizeof(Digest);

std::string ToHex(const Digest& digest);

// Replaces `lines` with one line for each digest.
void ToHexLines(std::span<const Digest> digests, std::string& lines);

// Replaces `bytes` with what `digits`, of either case, stand for. An error says what is wrong with them.
absl::Status FromHex(std::string_view digits, std::string& bytes);
// The same, after any `0x`.
absl::Status FromPrefixedHex(std::string_view digits, std::string& bytes);

}  // namespace hashmesh::command
