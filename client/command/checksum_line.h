// The lines that sha256sum writes and reads. These are pure functions.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "hashmesh/pipeline.h"
#include "hashmesh/stream.h"

namespace hashmesh::command {

struct Checksum {
  std::string path;
  Digest digest;
};

struct LineStyle {
  // "TAG (path) = digest" if this is not empty, and otherwise "digest  path".
  std::string tag;
  // "digest *path".
  bool binary = false;
  // Ends with a NUL, and escapes nothing.
  bool zero = false;
};

// Such as "SHA256".
std::string TagOf(v1::Algorithm algorithm);

// With the end of the line.
std::string FormatChecksum(const Checksum& checksum, const LineStyle& style);
std::string FormatVerdict(const std::string& path, std::string_view verdict);

// Reads either style, without the end of the line. A tag other than `tag` is an error.
absl::StatusOr<Checksum> ParseChecksum(std::string_view line, std::string_view tag);

}  // namespace hashmesh::command
