#include "server/store/data_dir.h"

#include <fcntl.h>

#include <cstdlib>

#include "common/status.h"
#include "server/store/stored_index.h"

namespace hashmesh::server::store {
namespace {

constexpr std::string_view kPrefix = "index-";

std::string FolderName(uint64_t id) { return std::string(kPrefix) + IdText(id); }

absl::StatusOr<std::vector<std::string>> FindFolders(const std::string& path, const char* suffix) {
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(path));
  std::vector<std::string> folders;
  for (const std::string& name : names) {
    if (!name.starts_with(kPrefix)) continue;
    const uint64_t id = std::strtoull(name.c_str() + kPrefix.size(), nullptr, 16);
    if (name == FolderName(id) + suffix) folders.push_back(absl::StrCat(path, "/", name));
  }
  return folders;
}

}  // namespace

std::string DataDir::DefaultPath() {
  for (const auto& [variable, rest] :
       {std::pair("XDG_STATE_HOME", "/hashmesh"), std::pair("HOME", "/.local/state/hashmesh")}) {
    const char* base = std::getenv(variable);
    if (base != nullptr && base[0] == '/') return std::string(base) + rest;
  }
  return "";
}

bool DataDir::HoldsIndexes(const std::string& path) {
  const absl::StatusOr<std::vector<std::string>> folders = FindFolders(path, "");
  // One that is there and cannot be listed may well hold some.
  return folders.ok() ? !folders->empty() : access(path.c_str(), F_OK) == 0;
}

absl::StatusOr<DataDir> DataDir::Open(const std::string& path) {
  HASHMESH_TRY(MakeFolder(path));
  HASHMESH_ASSIGN_OR_RETURN(File lock, File::Open(path + "/lock", O_RDWR | O_CREAT));
  const absl::Status locked = lock.Lock();
  if (absl::IsUnavailable(locked)) return absl::UnavailableError("another daemon is using " + path);
  HASHMESH_TRY(locked);
  // The last daemon may have died between a rename and its sync.
  HASHMESH_TRY(SyncFolder(path));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<std::string> scraps,
                            FindFolders(path, StoredIndex::kScrapSuffix));
  for (const std::string& scrap : scraps) HASHMESH_TRY(Remove(scrap));
  return DataDir(path, std::move(lock));
}

absl::StatusOr<std::vector<std::string>> DataDir::IndexFolders() const { return FindFolders(path_, ""); }

std::string DataDir::NewIndexFolder() const { return path_ + "/" + FolderName(NewId()); }

}  // namespace hashmesh::server::store
