#include "hex.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace hashmesh::command {
namespace {

// These are arithmetic and not tables so that the loops over them become vector code.
char Digit(uint8_t nibble) { return static_cast<char>(nibble + (nibble < 10 ? '0' : 'a' - 10)); }
uint8_t Nibble(uint8_t digit) { return (digit & 0xf) + ((digit >> 6) * 9); }
bool IsDigit(uint8_t c) {
  return static_cast<uint8_t>(c - '0') < 10 || static_cast<uint8_t>((c | 0x20) - 'a') < 6;
}

void Encode(const Digest& digest, char* __restrict digits) {
  for (size_t i = 0; i < digest.size(); ++i) {
    digits[2 * i] = Digit(digest[i] >> 4);
    digits[(2 * i) + 1] = Digit(digest[i] & 0xf);
  }
}

}  // namespace

std::string ToHex(const Digest& digest) {
  std::string digits(kHexDigestChars, '\0');
  Encode(digest, digits.data());
  return digits;
}

void ToHexLines(std::span<const Digest> digests, std::string& lines) {
  lines.resize(digests.size() * (kHexDigestChars + 1));
  char* line = lines.data();
  for (const Digest& digest : digests) {
    Encode(digest, line);
    line[kHexDigestChars] = '\n';
    line += kHexDigestChars + 1;
  }
}

absl::Status FromHex(std::string_view digits, std::string& bytes) {
  uint8_t any_bad = 0;
  for (const char c : digits) any_bad |= IsDigit(c) ? 0 : 1;
  if (any_bad != 0) {
    const std::string bad(1, *std::ranges::find_if_not(digits, IsDigit));
    return absl::InvalidArgumentError(absl::StrCat("'", absl::CHexEscape(bad), "' is not a hex digit"));
  }
  if (digits.size() % 2 != 0) {
    return absl::InvalidArgumentError(absl::StrCat("an odd number of hex digits (", digits.size(), ")"));
  }
  bytes.resize(digits.size() / 2);
  char* out = bytes.data();
  for (size_t i = 0; i < digits.size() / 2; ++i) {
    out[i] = static_cast<char>((Nibble(digits[2 * i]) << 4) | Nibble(digits[(2 * i) + 1]));
  }
  return absl::OkStatus();
}

absl::Status FromPrefixedHex(std::string_view digits, std::string& bytes) {
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  return FromHex(digits, bytes);
}

}  // namespace hashmesh::command
