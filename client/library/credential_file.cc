#include "credential_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/status.h"
#include "common/text_file.h"

namespace hashmesh {
namespace {

// gRPC takes 8 KiB of headers.
constexpr size_t kLongestTokenBytes = 4096;
constexpr absl::Duration kCoarsestFileTime = absl::Seconds(2);

}  // namespace

absl::StatusOr<std::string> FirstToken(const std::string& text) {
  for (const absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    const absl::string_view token = absl::StripAsciiWhitespace(line);
    if (token.front() == '#') continue;
    if (token.size() <= kLongestTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph))
      return std::string(token);
    return Invalid("a token is up to 4096 visible ASCII characters, with no space among them");
  }
  return Invalid("it holds no token");
}

absl::StatusOr<std::string> PemCertificates(const std::string& text) {
  if (absl::StrContains(text, "CERTIFICATE-----")) return text;
  return Invalid("it holds no PEM certificate");
}

absl::StatusOr<std::string> PemKey(const std::string& text) {
  if (!absl::StrContains(text, "PRIVATE KEY-----")) return Invalid("it holds no PEM private key");
  if (absl::StrContains(text, "ENCRYPTED")) return Invalid("the key must not have a passphrase");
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

std::string CredentialFile::Latest() {
  const std::scoped_lock lock(mutex_);
  struct stat file{};
  // A pipe can be read only once.
  if (path_.empty() || stat(path_.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return value_;
  const std::pair<uint64_t, absl::Time> version(file.st_ino, absl::TimeFromTimespec(file.st_ctim));
  if (version == version_) return value_;
  const bool settled = absl::Now() - version.second > kCoarsestFileTime;
  const absl::StatusOr<std::string> value = Read();
  version_ = settled && value.ok() ? std::optional(version) : std::nullopt;
  return value_ = value.value_or(value_);
}

absl::StatusOr<std::string> CredentialFile::Read() const {
  HASHMESH_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path_));
  return parse_(text);
}

}  // namespace hashmesh
