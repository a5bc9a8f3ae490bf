#include "bench/baselines/disk.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "bench/harness/isolation.h"
#include "bench/harness/messages.h"
#include "bench/harness/timing.h"
#include "common/file_descriptor.h"

namespace hashmesh::bench {
namespace {

constexpr size_t kBlockBytes = 4096;

size_t Blocks(size_t size_bytes) { return (size_bytes + kBlockBytes - 1) / kBlockBytes; }

// Its blocks are reserved where the file system can do that, which makes its syncs cheaper.
FileDescriptor NewFile(const Settings& settings, int flags, size_t size_bytes) {
  const std::filesystem::path path = settings.disk / "plain";
  std::filesystem::remove(path);
  FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600));
  if (file.valid() && fallocate(file.get(), 0, 0, static_cast<off_t>(size_bytes)) == 0) fsync(file.get());
  return file;
}

bool WriteAndSync(const FileDescriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  NoteProgress();
  return fdatasync(file.get()) == 0;
}

void MustWriteAndSync(const FileDescriptor& file, std::string_view bytes) {
  if (!WriteAndSync(file, bytes)) Must(absl::ErrnoToStatus(errno, "a plain synced write"));
}

}  // namespace

bool DiskIsMemory(const Settings& settings) {
  struct statfs system{};
  MustCall(statfs(settings.disk.c_str(), &system), "statfs");
  return system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
}

double SyncedWriteSeconds(const Settings& settings, size_t size_bytes) {
  const Messages blocks(Blocks(size_bytes), kBlockBytes);
  const FileDescriptor file = NewFile(settings, 0, size_bytes);
  const double start = NowSeconds();
  MustWriteAndSync(file, blocks.bytes());
  return NowSeconds() - start;
}

std::vector<Rival> TimeSyncedWrites(const Settings& settings, size_t size_bytes, size_t sync_bytes,
                                    double work) {
  const Messages blocks(Blocks(sync_bytes), kBlockBytes);
  std::vector<Rival> rates;
  for (const auto& [flags, name] :
       {std::pair(0, "plain synced writes"), {O_DIRECT, "direct synced writes"}}) {
    FileDescriptor file = NewFile(settings, flags, kBlockBytes);
    if (flags == O_DIRECT && !WriteAndSync(file, blocks[0])) continue;
    const auto prepare = [&, open_flags = flags] { file = NewFile(settings, open_flags, size_bytes); };
    const auto pass = [&] {
      for (size_t done = 0; done < Blocks(size_bytes); done += blocks.count())
        MustWriteAndSync(file, blocks.Range(0, std::min(blocks.count(), Blocks(size_bytes) - done)));
    };
    rates.push_back({name, TimePreparedPasses(settings, work, prepare, pass)});
  }
  std::filesystem::remove(settings.disk / "plain");
  return rates;
}

}  // namespace hashmesh::bench
