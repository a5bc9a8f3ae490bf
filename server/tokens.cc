#include "server/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <mutex>

#include "common/status.h"

namespace hashmesh::server {

absl::Status Tokens::Load(const std::string& text) {
  std::vector<Digest> digests;
  size_t number = 0;
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    if (!std::ranges::all_of(line, absl::ascii_isgraph))
      return Invalid("--token-file: line ", number, " is not one token of printable ASCII without spaces");
    digests.push_back(DigestOf(line));
  }
  const std::scoped_lock lock(mutex_);
  digests_ = std::move(digests);
  return absl::OkStatus();
}

size_t Tokens::size() const {
  const std::shared_lock lock(mutex_);
  return digests_.size();
}

absl::Status Tokens::Check(absl::string_view header) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme))
    return absl::UnauthenticatedError("this daemon needs a token, as 'authorization: Bearer TOKEN'");
  const Digest given = DigestOf(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  const std::shared_lock lock(mutex_);
  bool known = false;
  for (const Digest& digest : digests_)
    known |= CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0;
  return known ? absl::OkStatus() : absl::UnauthenticatedError("this daemon does not know the token");
}

Tokens::Digest Tokens::DigestOf(absl::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const uint8_t*>(token.data()), token.size(), digest.data());
  return digest;
}

}  // namespace hashmesh::server
