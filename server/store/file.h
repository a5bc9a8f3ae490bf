// Files and folders, with errors that name them. A lack of room is RESOURCE_EXHAUSTED. Every call may block
// on the disk, and one thread at a time may use a File.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "common/file_descriptor.h"

namespace hashmesh::server::store {

class File {
 public:
  // `flags` are open(2)'s. A new file is for its owner alone.
  static absl::StatusOr<File> Open(const std::string& path, int flags);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] absl::StatusOr<uint64_t> Size() const;

  // A file that ends too soon is damaged.
  absl::Status Read(uint64_t offset, void* bytes, size_t size) const;
  absl::Status Write(uint64_t offset, const void* bytes, size_t size);
  absl::Status Allocate(uint64_t offset, uint64_t size);
  absl::Status Truncate(uint64_t size);
  // Starts the disk on these bytes, so that `Sync` has less to wait for.
  void StartSync(uint64_t offset, uint64_t size);
  absl::Status Sync();
  // For as long as this object lives. UNAVAILABLE if another has the lock.
  absl::Status Lock();

 private:
  friend absl::Status SyncFolder(const std::string& path);

  File(std::string path, FileDescriptor fd) : path_(std::move(path)), fd_(std::move(fd)) {}

  std::string path_;
  FileDescriptor fd_;
};

// With any parents that it lacks, durably.
absl::Status MakeFolder(const std::string& path);
absl::Status SyncFolder(const std::string& path);
// The names in it, in order.
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path);
absl::Status Rename(const std::string& from, const std::string& to);
// A file, or a folder and all in it.
absl::Status Remove(const std::string& path);
std::string ParentOf(const std::string& path);

}  // namespace hashmesh::server::store
