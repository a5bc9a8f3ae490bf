// Cuts an input into lines as it arrives, on the caller's thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "input.h"

namespace hashmesh::command {

// Removes the first line of `text` and returns it less its "\n", if it has one.
inline std::optional<std::string_view> TakeLine(std::string_view& text) {
  const size_t end = text.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end + 1);
  return line;
}

// Gives `take` each line of a UTF-8 text, less its "\n" or "\r\n" and any byte order mark. The last need not
// have an end. Lines count from 1, and a failure of `take` is returned with the line's number. `before_wait`
// runs whenever all whole lines so far have been given.
absl::Status ForEachTextLine(Input& input,
                             absl::FunctionRef<absl::Status(std::string_view line, uint64_t number)> take,
                             absl::FunctionRef<absl::Status()> before_wait = absl::OkStatus);

}  // namespace hashmesh::command
