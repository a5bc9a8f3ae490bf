#include "bench/harness/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/harness/isolation.h"

namespace hashmesh::bench {

MemoryFile::MemoryFile() : fd_(MustCall(memfd_create("hashmesh-bench", MFD_CLOEXEC), "memfd_create")) {
  // Processes that write to a memfd at once would otherwise overwrite each other.
  MustCall(fcntl(fd_, F_SETFL, O_APPEND), "fcntl");
}

MemoryFile::~MemoryFile() { close(fd_); }

std::string MemoryFile::Read() const {
  struct stat status{};
  MustCall(fstat(fd_, &status), "fstat");
  std::string text(status.st_size, '\0');
  text.resize(MustCall(pread(fd_, text.data(), text.size(), 0), "pread"));
  return text;
}

}  // namespace hashmesh::bench
