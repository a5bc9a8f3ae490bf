#include "server/store/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "common/status.h"
#include "server/store/format.h"

namespace hashmesh::server::store {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(int error, const char* action, const std::string& path) {
  if (error == 0) return absl::OkStatus();
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kFailedPrecondition,
          absl::StrCat("cannot ", action, " ", path, ": ", std::generic_category().message(error))};
}

absl::Status Outcome(ssize_t result, const char* action, const std::string& path) {
  return Failure(result < 0 ? errno : 0, action, path);
}

}  // namespace

absl::StatusOr<File> File::Open(const std::string& path, int flags) {
  FileDescriptor fd(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  HASHMESH_TRY(Outcome(fd.get(), "open", path));
  return File(path, std::move(fd));
}

absl::StatusOr<uint64_t> File::Size() const {
  struct stat facts{};
  HASHMESH_TRY(Outcome(fstat(fd_.get(), &facts), "examine", path_));
  return facts.st_size;
}

absl::Status File::Read(uint64_t offset, void* bytes, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(pread(fd_.get(), static_cast<char*>(bytes) + done, size - done, offset + done));
    HASHMESH_TRY(Outcome(got, "read", path_));
    if (got == 0) return Damaged(path_, "it is cut short");
    done += got;
  }
  return absl::OkStatus();
}

absl::Status File::Write(uint64_t offset, const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t put = TEMP_FAILURE_RETRY(
        pwrite(fd_.get(), static_cast<const char*>(bytes) + done, size - done, offset + done));
    HASHMESH_TRY(Outcome(put, "write", path_));
    done += put;
  }
  return absl::OkStatus();
}

absl::Status File::Allocate(uint64_t offset, uint64_t size) {
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(fd_.get(), offset, size);
  return Failure(error, "extend", path_);
}

absl::Status File::Truncate(uint64_t size) {
  return Outcome(TEMP_FAILURE_RETRY(ftruncate(fd_.get(), size)), "truncate", path_);
}

void File::StartSync(uint64_t offset, uint64_t size) {
  sync_file_range(fd_.get(), offset, size, SYNC_FILE_RANGE_WRITE);
}

absl::Status File::Sync() { return Outcome(fdatasync(fd_.get()), "sync", path_); }

absl::Status File::Lock() {
  const int result = flock(fd_.get(), LOCK_EX | LOCK_NB);
  if (result != 0 && errno == EWOULDBLOCK) return absl::UnavailableError(path_ + " is locked");
  return Outcome(result, "lock", path_);
}

absl::Status MakeFolder(const std::string& path) {
  if (access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::string parent = ParentOf(path);
  if (parent != path) HASHMESH_TRY(MakeFolder(parent));
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return Failure(errno, "create", path);
  return SyncFolder(parent);
}

absl::Status SyncFolder(const std::string& path) {
  HASHMESH_ASSIGN_OR_RETURN(const File folder, File::Open(path, O_RDONLY | O_DIRECTORY));
  return Outcome(fsync(folder.fd_.get()), "sync", path);
}

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator next(path, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    names.push_back(next->path().filename());
  }
  HASHMESH_TRY(Failure(error.value(), "list", path));
  std::ranges::sort(names);
  return names;
}

absl::Status Rename(const std::string& from, const std::string& to) {
  return Outcome(rename(from.c_str(), to.c_str()), "rename", from);
}

absl::Status Remove(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return Failure(error.value(), "remove", path);
}

std::string ParentOf(const std::string& path) {
  const std::string parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

}  // namespace hashmesh::server::store
