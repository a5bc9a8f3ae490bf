#include "server/limits.h"

#include <unistd.h>

#include <algorithm>

namespace hashmesh::server {

uint64_t Limits::DefaultRegionBytes() {
  return std::min<uint64_t>(uint64_t{16} << 30, sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE));
}

}  // namespace hashmesh::server
