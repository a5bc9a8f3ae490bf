#include "server/watched_files.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>

#include "common/text_file.h"

namespace hashmesh::server {
namespace {

// A pipe, as from a shell's <(...), can be read only once.
bool IsSpecial(const WatchedFiles::File& file) {
  std::error_code error;
  return std::filesystem::is_other(file.path, error);
}

}  // namespace

absl::Status WatchedFiles::LoadFirst() {
  tried_ = seen_ = Read();
  return seen_.ok() ? load_(*seen_) : seen_.status();
}

void WatchedFiles::Check() {
  if (std::ranges::any_of(files_, IsSpecial)) return;
  const absl::StatusOr<Contents> before = std::exchange(seen_, Read());
  if (seen_ != before || seen_ == tried_) return;
  tried_ = seen_;
  if (const absl::Status status = seen_.ok() ? load_(*seen_) : seen_.status(); status.ok()) {
    spdlog::info("reloaded {}", files_.front().flag);
  } else {
    spdlog::warn("{}; going on with what was loaded before", std::string(status.message()));
  }
}

absl::StatusOr<WatchedFiles::Contents> WatchedFiles::Read() const {
  Contents contents;
  for (const File& file : files_) {
    absl::StatusOr<std::string> text = ReadTextFile(file.path);
    if (!text.ok()) return Annotate(absl::StrCat(file.flag, ": ", file.path), text.status());
    contents.push_back(*std::move(text));
  }
  return contents;
}

}  // namespace hashmesh::server
