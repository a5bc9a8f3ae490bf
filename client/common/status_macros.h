// Passing a failure up to the caller, with or without a word on where it happened.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"

#define HASHMESH_RETURN_IF_ERROR(expression)                                \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

#define HASHMESH_JOIN_EXPANDED(a, b) a##b
#define HASHMESH_JOIN(a, b) HASHMESH_JOIN_EXPANDED(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HASHMESH_ASSIGN_OR_RETURN(target, expression)                                           \
  auto HASHMESH_JOIN(result_, __LINE__) = (expression);                                         \
  if (!HASHMESH_JOIN(result_, __LINE__).ok()) return HASHMESH_JOIN(result_, __LINE__).status(); \
  target = *std::move(HASHMESH_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace hashmesh {

// The same failure, with "`where`: " in front of its message.
inline absl::Status Annotate(const std::string& where, const absl::Status& status) {
  return {status.code(), where + ": " + std::string(status.message())};
}

}  // namespace hashmesh
