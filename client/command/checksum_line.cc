#include "checksum_line.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "console.h"
#include "hex.h"

namespace hashmesh::command {
namespace {

constexpr std::string_view kBlanks = " \t";
// In a line that starts with a backslash, each of these is a backslash and the letter below it.
constexpr std::string_view kEscaped = "\\\n\r";
constexpr std::string_view kEscapeLetters = "\\nr";

std::string Escape(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const size_t which = kEscaped.find(c);
    if (which != std::string_view::npos) escaped += '\\';
    escaped += which == std::string_view::npos ? c : kEscapeLetters[which];
  }
  return escaped;
}

absl::StatusOr<std::string> Unescape(std::string_view escaped) {
  std::string path;
  for (size_t i = 0; i < escaped.size(); ++i) {
    if (escaped[i] != '\\') {
      path += escaped[i];
      continue;
    }
    const size_t which = ++i < escaped.size() ? kEscapeLetters.find(escaped[i]) : std::string_view::npos;
    if (which == std::string_view::npos) return absl::InvalidArgumentError("the name has an unknown escape");
    path += kEscaped[which];
  }
  return path;
}

std::string_view StripBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

struct Fields {
  std::string_view digits;
  std::string_view path;
};

absl::StatusOr<Fields> SplitFields(std::string_view line, std::string_view tag) {
  if (line.find_first_of(kBlanks) == kHexDigestChars && line.find('(') > kHexDigestChars) {
    std::string_view path = line.substr(kHexDigestChars + 1);
    // The mark of text or binary mode. BSD's `sha256 -r` writes none.
    if (path.size() > 1 && (path.front() == ' ' || path.front() == '*')) path.remove_prefix(1);
    return Fields{.digits = line.substr(0, kHexDigestChars), .path = path};
  }

  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  const std::string_view rest = StripBlanks(line.substr(close + 1));
  if (open >= close || close == std::string_view::npos || !rest.starts_with('=')) {
    return absl::InvalidArgumentError(
        "it is neither 'DIGEST  NAME' with 64 hex digits nor 'TAG (NAME) = DIGEST'");
  }
  const std::string given = absl::AsciiStrToUpper(std::string(StripBlanks(line.substr(0, open))));
  // OpenSSL 3 writes SHA2-256.
  if ((given == "SHA2-256" ? "SHA256" : given) != tag) {
    return Invalid("its tag is ", Quote(given), ", not ", std::string(tag), "; -a chooses the algorithm");
  }
  return Fields{.digits = StripBlanks(rest.substr(1)), .path = line.substr(open + 1, close - open - 1)};
}

}  // namespace

std::string TagOf(v1::Algorithm algorithm) {
  return absl::AsciiStrToUpper(std::string(AlgorithmName(algorithm)));
}

std::string FormatChecksum(const Checksum& checksum, const LineStyle& style) {
  const std::string path = style.zero ? checksum.path : Escape(checksum.path);
  const char* mark = path.size() == checksum.path.size() ? "" : "\\";
  std::string digits(kHexDigestChars, '\0');
  PutHex(checksum.digest, digits.data());
  std::string line = style.tag.empty() ? absl::StrCat(mark, digits, style.binary ? " *" : "  ", path)
                                       : absl::StrCat(mark, style.tag, " (", path, ") = ", digits);
  line += style.zero ? '\0' : '\n';
  return line;
}

std::string FormatVerdict(const std::string& path, std::string_view verdict) {
  const bool breaks_line = std::ranges::count(path, '\n') != 0;
  return absl::StrCat(breaks_line ? "\\" : "", breaks_line ? Escape(path) : path, ": ", std::string(verdict),
                      "\n");
}

absl::StatusOr<Checksum> ParseChecksum(std::string_view line, std::string_view tag) {
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  const bool escaped = line.starts_with('\\');
  HASHMESH_ASSIGN_OR_RETURN(const Fields fields, SplitFields(line.substr(escaped ? 1 : 0), tag));

  Checksum checksum{.path = std::string(fields.path)};
  if (escaped) {
    HASHMESH_ASSIGN_OR_RETURN(checksum.path, Unescape(fields.path));
  }
  if (checksum.path.empty() || std::ranges::count(checksum.path, '\0') != 0) {
    return absl::InvalidArgumentError("no file can have that name");
  }
  HASHMESH_TRY(FromHex(fields.digits, "a digest", checksum.digest));
  return checksum;
}

}  // namespace hashmesh::command
