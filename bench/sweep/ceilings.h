// The most that an interface could carry, in M msg/s. Each is measured once. For one thread; failure ends the
// job.
#pragma once

#include "bench/sweep/driver.h"

namespace hashmesh::bench {

class Ceilings {
 public:
  // It measures the link, so no daemon may have the GPU yet.
  explicit Ceilings(const Settings& settings);

  // For so many of the cell's batches. On the CPU back end, `baseline` is a ceiling too.
  Rival Of(const Rig& rig, const Cell& cell, size_t batches, const Rival& baseline);

 private:
  Rival OfInterface(const Rig& rig, const Cell& cell, size_t batches);
  Rival OfStream(const Rig& rig, const Job& job, size_t count);
  double RoundTrips(const Rig& rig, size_t count, size_t message_bytes);
  double Once(const std::string& key, absl::FunctionRef<double()> measure);

  Settings settings_;
  double link_gigabytes_ = 0;  // A second.
  RivalProcess echo_;
  std::shared_ptr<grpc::Channel> channel_;
  std::map<std::string, double> known_;
};

}  // namespace hashmesh::bench
