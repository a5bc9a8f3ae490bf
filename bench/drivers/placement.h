// Says which device did a row's work. A pure function.
#pragma once

#include <absl/strings/str_format.h>

#include <map>
#include <string>

namespace hashmesh::bench {

// A long message counts as a record only where it is finished, so busy time tells who did the rest of it.
struct DeviceWork {
  double records = 0;
  double busy_seconds = 0;
};

// By the name of the device.
using Placement = std::map<std::string, DeviceWork>;

inline std::string PlacementNote(const Placement& placement) {
  double records = 0;
  for (const auto& [device, work] : placement) records += work.records;
  std::string note;
  for (const auto& [device, work] : placement) {
    absl::StrAppendFormat(&note, "%s%s hashed %.4g%% of the records in %.2f node-seconds",
                          note.empty() ? "" : "; ", device, 100 * work.records / records, work.busy_seconds);
  }
  return note;
}

}  // namespace hashmesh::bench
