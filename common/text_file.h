// Reads the small text files that hold tokens, certificates and keys.
#pragma once

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <string>

#include "common/file_descriptor.h"
#include "common/status.h"

namespace hashmesh {

// Takes the first bytes of a text, and gives them without their byte order mark.
inline absl::StatusOr<std::string_view> WithoutByteOrderMark(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return Invalid("this is UTF-16; save it as UTF-8");
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

// An error does not name the file.
inline absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  constexpr size_t kLargestBytes = size_t{4} << 20;
  const FileDescriptor file(TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  if (!file.valid()) return absl::ErrnoToStatus(errno, "cannot open it");
  std::string text;
  for (std::array<char, 4096> chunk{}; text.size() <= kLargestBytes;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()));
    if (size < 0) return absl::ErrnoToStatus(errno, "cannot read it");
    if (size == 0) {
      HASHMESH_ASSIGN_OR_RETURN(const std::string_view contents, WithoutByteOrderMark(text));
      return std::string(contents);
    }
    text.append(chunk.data(), size);
  }
  return Invalid("it is over 4 MiB");
}

}  // namespace hashmesh
