#include "credential_file.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/text_file.h"

namespace hashmesh {
namespace {

// gRPC takes 8 KiB of headers.
constexpr size_t kLongestTokenBytes = 4096;

}  // namespace

absl::StatusOr<std::string> FirstToken(const std::string& text) {
  for (const absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    const absl::string_view token = absl::StripAsciiWhitespace(line);
    if (token.front() == '#') continue;
    if (token.size() <= kLongestTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph))
      return std::string(token);
    return absl::InvalidArgumentError(
        "a token is up to 4096 visible ASCII characters, with no space among them");
  }
  return absl::InvalidArgumentError("it holds no token");
}

absl::StatusOr<std::string> PemCertificates(const std::string& text) {
  if (absl::StrContains(text, "CERTIFICATE-----")) return text;
  return absl::InvalidArgumentError("it holds no PEM certificate");
}

absl::StatusOr<std::string> PemKey(const std::string& text) {
  if (!absl::StrContains(text, "PRIVATE KEY-----"))
    return absl::InvalidArgumentError("it holds no PEM private key");
  if (absl::StrContains(text, "ENCRYPTED"))
    return absl::InvalidArgumentError("the key must not have a passphrase");
  return text;
}

absl::Status CredentialFile::Load(const std::string& what, const std::string& path, Parse parse) {
  if (path.empty()) return absl::OkStatus();
  path_ = path;
  parse_ = parse;
  const absl::StatusOr<std::string> value = Read();
  if (!value.ok()) return Annotate(what, value.status());
  value_ = *value;
  return absl::OkStatus();
}

// A pipe can be read only once.
std::string CredentialFile::Latest() {
  const std::scoped_lock lock(mutex_);
  if (std::error_code error; !path_.empty() && std::filesystem::is_regular_file(path_, error))
    value_ = Read().value_or(value_);
  return value_;
}

absl::StatusOr<std::string> CredentialFile::Read() const {
  HASHMESH_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path_));
  return parse_(text);
}

}  // namespace hashmesh
