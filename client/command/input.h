// A file or standard input, read once from its start by one thread. Every error names it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/file_descriptor.h"

namespace hashmesh::command {

inline constexpr std::string_view kStandardInput = "-";
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class Input {
 public:
  static absl::StatusOr<Input> Open(const std::string& path);

  // For messages.
  std::string name() const;
  // Known only for a regular file.
  std::optional<uint64_t> size_bytes() const;

  // `observer` is told the size of each read.
  void Observe(std::function<void(size_t)> observer) { observer_ = std::move(observer); }
  // `hook` runs before each read, which may wait long. Its failure is that read's.
  void BeforeRead(std::function<absl::Status()> hook) { before_read_ = std::move(hook); }

  // Waits for some bytes, and returns their number. 0 is the end.
  absl::StatusOr<size_t> ReadSome(std::span<char> into);
  // Stops short only at the end.
  absl::StatusOr<size_t> Fill(std::span<char> into);

  // Gives `take` each line as it arrives, in one part or more, with nothing removed but its "\n". The last
  // line need not have one.
  absl::Status ForEachLinePart(absl::FunctionRef<absl::Status(std::string_view part, bool ends_line)> take);

  // Gives `take` each whole line of a UTF-8 text, less its "\n" or "\r\n" and any byte order mark. They count
  // from 1.
  absl::Status ForEachTextLine(absl::FunctionRef<absl::Status(std::string_view line, uint64_t number)> take);

  // The same failure, as one of line `number`.
  absl::Status AtLine(uint64_t number, const absl::Status& status) const;

 private:
  std::string path_;
  FileDescriptor file_;
  std::function<void(size_t)> observer_;
  std::function<absl::Status()> before_read_;
};

}  // namespace hashmesh::command
