// A stream's results as the lines that docs/command.md describes.
#pragma once

#include "hashmesh/stream.h"
#include "output.h"

namespace hashmesh::command {

struct ResultStyle {
  // Results name their group.
  bool groups = false;
  // Digests are written last byte first.
  bool reversed = false;
};

// Adds the lines and sends them. A failure is standard output's.
absl::Status PrintResults(const Results& results, ResultStyle style, Output& output);

}  // namespace hashmesh::command
