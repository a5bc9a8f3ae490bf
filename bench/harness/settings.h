// What the command line asks of every row. Plain data, fixed before the first row starts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>

namespace hashmesh::bench {

struct Settings {
  bool gpu = false;
  // The least time for which each figure is measured, after its warm-up.
  double figure_seconds = 0.75;
  // The divisor of every input's size.
  size_t shrink = 1;
  // An empty folder for the row's files, removed when the row ends.
  std::filesystem::path scratch;
  // Likewise, and on a disk if the row needs one. Its daemons keep their data here.
  std::filesystem::path disk;

  size_t Shrunk(size_t count) const { return std::max<size_t>(count / shrink, 1); }
  std::string device() const { return gpu ? "cuda" : "cpu"; }
};

}  // namespace hashmesh::bench
