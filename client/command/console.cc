#include "console.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace hashmesh::command {

absl::Status Print(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(STDOUT_FILENO, text.data(), text.size()));
    if (written < 0) return absl::ErrnoToStatus(errno, "write error");
    text.remove_prefix(written);
  }
  return absl::OkStatus();
}

void Complain(const std::string& message) { std::fprintf(stderr, "hashmesh: %s\n", message.c_str()); }

void Complain(const absl::Status& status) { Complain(std::string(status.message())); }

std::string Quote(std::string_view name) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-+,@%").find(c) != std::string_view::npos;
  };
  const std::string text(name);
  return !name.empty() && std::ranges::all_of(name, plain)
             ? text
             : absl::StrCat("'", absl::Utf8SafeCHexEscape(text), "'");
}

}  // namespace hashmesh::command
