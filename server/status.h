// Errors that name the field at fault, and a way to pass errors up.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#define HASHMESH_TRY(expression)                                                                        \
  do {                                                                                                  \
    if (absl::Status failure = ::hashmesh::server::StatusOf(expression); !failure.ok()) return failure; \
  } while (false)

namespace hashmesh::server {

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

}  // namespace hashmesh::server
