// Says which device did a row's work. A pure function.
#pragma once

#include <absl/strings/str_format.h>

#include <map>
#include <string>

namespace hashmesh::bench {

// Busy time tells who did the work. Records do not: a long message is one, passed on by whichever device
// finishes it.
struct DeviceWork {
  double records = 0;
  double busy_seconds = 0;
};

// By the name of the device.
using Placement = std::map<std::string, DeviceWork>;

inline std::string PlacementNote(const Placement& placement) {
  double busy_seconds = 0;
  for (const auto& [device, work] : placement) busy_seconds += work.busy_seconds;
  std::string note;
  for (const auto& [device, work] : placement) {
    absl::StrAppendFormat(&note,
                          "%s%s had %.2f%% of the busy time (%.2f node-seconds) and passed on %.0f records",
                          note.empty() ? "" : "; ", device, 100 * work.busy_seconds / busy_seconds,
                          work.busy_seconds, work.records);
  }
  return note;
}

}  // namespace hashmesh::bench
