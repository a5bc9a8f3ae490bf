// Times cells on one daemon. It runs in an isolated job, which any failure ends.
#pragma once

#include "bench/sweep/plan.h"

namespace hashmesh::bench {

// Rates are in M msg/s.
struct Reading {
  // At the larger volume.
  double rate = 0;
  // The larger volume's time over the smaller's.
  double time_ratio = 1;
  // What the larger volume added to the daemon's private resident memory.
  double growth_bytes = 0;
  // The fastest first.
  std::vector<Rival> baselines;
  Rival ceiling;

  double share_of_ceiling() const { return rate / ceiling.figure.value; }
};

void MeasureCells(const Settings& settings, std::span<const Cell> cells,
                  absl::FunctionRef<void(const Cell&, const Reading&)> report);

}  // namespace hashmesh::bench
