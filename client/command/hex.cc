#include "hex.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "common/status.h"

namespace hashmesh::command {
namespace {

// These are arithmetic and not tables so that the loops over them become vector code.
char Digit(uint8_t nibble) { return static_cast<char>(nibble + (nibble < 10 ? '0' : 'a' - 10)); }
uint8_t Nibble(uint8_t digit) { return (digit & 0xf) + (digit > '9' ? 9 : 0); }
bool IsDigit(uint8_t c) {
  return static_cast<uint8_t>(c - '0') < 10 || static_cast<uint8_t>((c | 0x20) - 'a') < 6;
}

absl::Status CheckDigits(std::string_view digits) {
  uint8_t any_bad = 0;
  for (const char c : digits) any_bad |= IsDigit(c) ? 0 : 1;
  if (any_bad == 0) return absl::OkStatus();
  const std::string bad(1, *std::ranges::find_if_not(digits, IsDigit));
  return Invalid("'", absl::CHexEscape(bad), "' is not a hex digit");
}

void Decode(const char* digits, size_t size_bytes, uint8_t* __restrict bytes) {
  for (size_t i = 0; i < size_bytes; ++i)
    bytes[i] = (Nibble(digits[2 * i]) << 4) | Nibble(digits[(2 * i) + 1]);
}

}  // namespace

char* PutHex(const Digest& digest, char* __restrict digits) {
  for (size_t i = 0; i < digest.size(); ++i) {
    digits[2 * i] = Digit(digest[i] >> 4);
    digits[(2 * i) + 1] = Digit(digest[i] & 0xf);
  }
  return digits + kHexDigestChars;
}

std::string_view WithoutHexPrefix(std::string_view digits) {
  return digits.substr(digits.starts_with("0x") || digits.starts_with("0X") ? 2 : 0);
}

absl::Status FromHex(std::string_view digits, std::string& bytes) {
  HASHMESH_TRY(CheckDigits(digits));
  if (digits.size() % 2 != 0) return Invalid("an odd number of hex digits (", digits.size(), ")");
  bytes.resize(digits.size() / 2);
  Decode(digits.data(), bytes.size(), reinterpret_cast<uint8_t*>(bytes.data()));
  return absl::OkStatus();
}

absl::Status FromHex(std::string_view digits, const char* what, Digest& digest) {
  HASHMESH_TRY(CheckDigits(digits));
  if (digits.size() != kHexDigestChars)
    return Invalid(what, " has ", kHexDigestChars, " hex digits, not ", digits.size());
  Decode(digits.data(), digest.size(), digest.data());
  return absl::OkStatus();
}

}  // namespace hashmesh::command
