// A broken invariant aborts, in every build. Bad input never does: it returns an absl::Status.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace hashmesh::device {

inline void Check(bool holds, const char* invariant,
                  std::source_location where = std::source_location::current()) {
  if (holds) [[likely]] {
    return;
  }
  std::fprintf(stderr, "%s:%u: broken invariant: %s\n", where.file_name(), where.line(), invariant);
  std::abort();
}

}  // namespace hashmesh::device
