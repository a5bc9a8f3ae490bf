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

class Input {
 public:
  static absl::StatusOr<Input> Open(const std::string& path);

  // For messages.
  std::string name() const;
  // Known only for a regular file.
  std::optional<uint64_t> size_bytes() const;

  // `observer` is told the size of each read.
  void Observe(std::function<void(size_t)> observer) { observer_ = std::move(observer); }

  // Waits for some bytes, and returns their number. 0 is the end.
  absl::StatusOr<size_t> ReadSome(std::span<char> into);
  // Stops short only at the end.
  absl::StatusOr<size_t> Fill(std::span<char> into);
  // Gives `take` the bytes of each read, until the end. They are never none.
  absl::Status ForEachChunk(absl::FunctionRef<absl::Status(std::string_view chunk)> take);

 private:
  std::string path_;
  FileDescriptor file_;
  std::function<void(size_t)> observer_;
};

}  // namespace hashmesh::command
