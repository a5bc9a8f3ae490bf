#include <algorithm>
#include <filesystem>

#include "checksum_line.h"
#include "commands.h"
#include "common/status.h"
#include "console.h"
#include "hash_files.h"
#include "input.h"

namespace hashmesh::command {
namespace {

namespace fs = std::filesystem;

// Appends the files below `folder`, with each folder's entries in the order of their bytes. A link counts as
// the file it names, and is never followed into a folder. Returns whether every folder could be read.
bool Walk(const std::string& folder, std::vector<std::string>& paths) {
  std::vector<std::pair<std::string, bool>> entries;  // A path, and whether it is a folder.
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code unknown;
    if (!entry->is_symlink(unknown) && entry->is_directory(unknown)) {
      entries.emplace_back(entry->path(), true);
    } else if (entry->is_regular_file(unknown) || unknown) {  // Opening it will say what is wrong.
      entries.emplace_back(entry->path(), false);
    }
  }
  if (error) Complain(Quote(folder) + ": " + error.message());

  bool complete = !error;
  std::ranges::sort(entries);
  for (auto& [path, is_folder] : entries) {
    if (is_folder) {
      complete &= Walk(path, paths);
    } else {
      paths.push_back(std::move(path));
    }
  }
  return complete;
}

}  // namespace

absl::StatusOr<bool> Sum(const Client& client, const SumOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const v1::Algorithm algorithm, ParseAlgorithm(options.algorithm));

  bool all_read = true;
  std::vector<std::string> paths;
  for (const std::string& path : options.files) {
    if (std::error_code ignored;
        options.recursive && path != kStandardInput && fs::is_directory(path, ignored)) {
      all_read &= Walk(path, paths);
    } else {
      paths.push_back(path);
    }
  }

  const LineStyle style{
      .tag = options.tag ? TagOf(algorithm) : "", .binary = options.binary, .zero = options.zero};
  HASHMESH_TRY(HashFiles(client, HashPipeline(algorithm), paths, [&](size_t file, const FileDigest& digest) {
    if (digest.ok()) return FormatChecksum({.path = paths[file], .digest = *digest}, style);
    Complain(digest.status());
    all_read = false;
    return std::string();
  }));
  return all_read;
}

}  // namespace hashmesh::command
