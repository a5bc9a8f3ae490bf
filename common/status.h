// Making an error from its parts, and passing one up to the caller.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <string>
#include <utility>

// Takes a Status or a StatusOr.
#define HASHMESH_TRY(expression)                                                                \
  do {                                                                                          \
    if (absl::Status failure = ::hashmesh::StatusOf(expression); !failure.ok()) return failure; \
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

inline absl::Status StatusOf(absl::Status status) { return status; }

template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <class... Parts>
absl::Status Exhausted(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// The same failure, with "`where`: " in front of its message.
inline absl::Status Annotate(const std::string& where, const absl::Status& status) {
  return {status.code(), absl::StrCat(where, ": ", status.message())};
}

}  // namespace hashmesh
