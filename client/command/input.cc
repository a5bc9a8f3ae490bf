#include "input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>

#include "common/status.h"
#include "console.h"

namespace hashmesh::command {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;

}  // namespace

absl::StatusOr<Input> Input::Open(const std::string& path) {
  Input input;
  input.path_ = path;
  input.file_ =
      FileDescriptor(path == kStandardInput ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  if (const int error = errno; !input.file_.valid()) return absl::ErrnoToStatus(error, input.name());
  return input;
}

std::string Input::name() const { return Quote(path_ == kStandardInput ? "standard input" : path_); }

std::optional<uint64_t> Input::size_bytes() const {
  struct stat file{};
  if (fstat(file_.get(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return file.st_size;
}

absl::StatusOr<size_t> Input::ReadSome(std::span<char> into) {
  const ssize_t size = TEMP_FAILURE_RETRY(read(file_.get(), into.data(), into.size()));
  if (const int error = errno; size < 0) return absl::ErrnoToStatus(error, name());
  if (observer_) observer_(size);
  return static_cast<size_t>(size);
}

absl::StatusOr<size_t> Input::Fill(std::span<char> into) {
  size_t filled = 0;
  while (filled < into.size()) {
    HASHMESH_ASSIGN_OR_RETURN(const size_t size, ReadSome(into.subspan(filled)));
    if (size == 0) break;
    filled += size;
  }
  return filled;
}

absl::Status Input::ForEachChunk(absl::FunctionRef<absl::Status(std::string_view)> take) {
  const auto chunk = std::make_unique_for_overwrite<char[]>(kChunkBytes);
  while (true) {
    HASHMESH_ASSIGN_OR_RETURN(const size_t size, ReadSome({chunk.get(), kChunkBytes}));
    if (size == 0) return absl::OkStatus();
    HASHMESH_TRY(take({chunk.get(), size}));
  }
}

}  // namespace hashmesh::command
