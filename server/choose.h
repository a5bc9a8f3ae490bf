// Reads an enum of the contract that has no default.
#pragma once

#include "common/status.h"

namespace hashmesh::server {

// `choices` are in the order of the enum, after its unspecified value.
template <class Choice, size_t kCount>
absl::Status Choose(const char* field, int value, const Choice (&choices)[kCount], Choice& choice) {
  if (value == 0) return Invalid(field, ": choose one");
  if (value < 0 || value > int{kCount}) return Invalid(field, ": this version does not know value ", value);
  choice = choices[value - 1];
  return absl::OkStatus();
}

}  // namespace hashmesh::server
