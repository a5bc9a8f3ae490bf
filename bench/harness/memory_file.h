// A file in memory that has no name, so nothing is left behind however the process ends. Owns its descriptor.
// Read may run while another process writes. Failure ends the job.
#pragma once

#include <string>

namespace hashmesh::bench {

class MemoryFile {
 public:
  MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int fd() const { return fd_; }
  // All that has been written so far.
  std::string Read() const;

 private:
  int fd_;
};

}  // namespace hashmesh::bench
