// Says which device did a row's work. A pure function.
#pragma once

#include <absl/strings/str_format.h>

#include <map>
#include <string>

namespace hashmesh::bench {

// `hashed` is each device's count of records.
inline std::string PlacementNote(const std::map<std::string, double>& hashed) {
  double total = 0;
  for (const auto& [device, records] : hashed) total += records;
  std::string note = "records hashed:";
  for (const auto& [device, records] : hashed) {
    if (records != 0) absl::StrAppendFormat(&note, " %.4g%% on %s", 100 * records / total, device);
  }
  return note;
}

}  // namespace hashmesh::bench
