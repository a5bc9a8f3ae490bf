// Where and how a daemon keeps its durable indexes.
#pragma once

#include <cstdint>
#include <string>

namespace hashmesh::server {

struct DataOptions {
  // With none, only ephemeral indexes can be created.
  std::string dir;
  // The folder is neither created nor locked until it has an index to hold, and the daemon starts without it
  // if another has it.
  bool on_demand = false;
  // An index is compacted once its garbage outweighs both this and its live entries.
  uint64_t min_garbage_bytes = uint64_t{16} << 20;
};

}  // namespace hashmesh::server
