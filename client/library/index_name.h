// The one rule for an index's name that the daemon cannot explain, since protobuf refuses the request first.
#pragma once

#include <locale>
#include <string>

#include "common/status.h"

namespace hashmesh {

inline absl::Status CheckNameIsText(const std::string& name) {
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* bytes = reinterpret_cast<const char8_t*>(name.data());
  std::mbstate_t state{};
  if (utf8.length(state, bytes, bytes + name.size(), name.size()) == std::ssize(name))
    return absl::OkStatus();
  return Invalid("an index's name must be UTF-8");
}

}  // namespace hashmesh
