// The folder of a daemon's durable indexes, which no other daemon can open while this object lives. It
// touches only what bears its own names there. One thread at a time may call it, and every call blocks on the
// disk.
#pragma once

#include "server/store/file.h"

namespace hashmesh::server::store {

class DataDir {
 public:
  // $XDG_STATE_HOME/hashmesh or ~/.local/state/hashmesh. Empty if there is no home.
  static std::string DefaultPath();
  // It creates and locks nothing.
  static bool HoldsIndexes(const std::string& path);

  // Creates it if need be, and deletes what a crash left half made or half deleted. UNAVAILABLE if another
  // daemon has it.
  static absl::StatusOr<DataDir> Open(const std::string& path);

  [[nodiscard]] absl::StatusOr<std::vector<std::string>> IndexFolders() const;
  // A path that owes nothing to the index's name.
  [[nodiscard]] std::string NewIndexFolder() const;

 private:
  DataDir(std::string path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  File lock_;
};

}  // namespace hashmesh::server::store
