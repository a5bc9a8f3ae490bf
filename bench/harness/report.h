// The two forms in which a row is printed. Pure functions.
#pragma once

#include <string>

#include "bench/harness/row.h"

namespace hashmesh::bench {

// What became of a row: exactly one of the last three is set.
struct Outcome {
  const Row& row;
  const Result* result = nullptr;
  std::string skipped;
  std::string error;
};

// A line for the row, and an indented one for each thing that it is compared with.
std::string AsTableLines(const Outcome& outcome);
// One element of the list, on one line.
std::string AsJson(const Outcome& outcome);

}  // namespace hashmesh::bench
