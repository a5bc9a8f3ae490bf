#include "input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "console.h"

namespace hashmesh::command {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kLongestTextLineBytes = size_t{256} << 20;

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
  if (before_read_) HASHMESH_TRY(before_read_());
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

absl::Status Input::ForEachLinePart(absl::FunctionRef<absl::Status(std::string_view, bool)> take) {
  std::vector<char> chunk(kChunkBytes);
  for (bool inside_line = false;;) {
    HASHMESH_ASSIGN_OR_RETURN(const size_t size, ReadSome(chunk));
    if (size == 0) return inside_line ? take({}, true) : absl::OkStatus();
    std::string_view rest(chunk.data(), size);
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      HASHMESH_TRY(take(rest.substr(0, end), true));
      rest.remove_prefix(end + 1);
    }
    inside_line = !rest.empty();
    if (inside_line) HASHMESH_TRY(take(rest, false));
  }
}

absl::Status Input::ForEachTextLine(absl::FunctionRef<absl::Status(std::string_view, uint64_t)> take) {
  std::string joined;
  uint64_t number = 1;
  return ForEachLinePart([&](std::string_view line, bool ends_line) {
    if (!ends_line || !joined.empty()) line = joined.append(line);
    if (line.size() > kLongestTextLineBytes) {
      return AtLine(number, absl::InvalidArgumentError(
                                absl::StrCat("over ", kLongestTextLineBytes >> 20, " MiB long")));
    }
    if (!ends_line) return absl::OkStatus();
    if (number == 1 && (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff"))) {
      return absl::InvalidArgumentError(name() + ": this is UTF-16; save it as UTF-8");
    }
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (line.ends_with('\r')) line.remove_suffix(1);
    absl::Status status = take(line, number++);
    joined.clear();
    return status;
  });
}

absl::Status Input::AtLine(uint64_t number, const absl::Status& status) const {
  return Annotate(absl::StrCat(name(), ": line ", number), status);
}

}  // namespace hashmesh::command
