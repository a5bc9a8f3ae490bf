// Sets a result against its row's target. A pure function.
#pragma once

#include <optional>
#include <string>

#include "bench/harness/row.h"

namespace hashmesh::bench {

struct Verdict {
  // The target in words, with what was reached wherever that is not simply the value.
  std::string target;
  // Empty if nothing was missed but some limit could not be judged, for want of its figure.
  std::optional<bool> met;
};

// `result` is null for a row that gave none.
Verdict Judge(const Row& row, const Result* result);

}  // namespace hashmesh::bench
