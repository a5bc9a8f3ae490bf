// Times `sha256d | dedup` in a new daemon, through shared memory and the public library. For one thread;
// failure ends the job.
#pragma once

#include <vector>

#include "bench/drivers/server.h"
#include "bench/harness/workload.h"
#include "hashmesh/client.h"

namespace hashmesh::bench {

// Distinct messages of 64 bytes, in spans of one request each, and the order in which the spans are sent.
// Span 0 warms each stream up, before the clock starts. The others first come in their own order.
struct DedupPlan {
  static constexpr size_t kInFlight = 16;

  // With `repeats`, each of the `new_spans` is followed by one drawn from all so far.
  DedupPlan(size_t span_size, size_t new_spans, bool repeats);

  size_t distinct() const { return span_messages * (timed_spans + 1); }
  size_t timed_messages() const { return span_messages * order.size(); }
  // Where the stream first has that one of the distinct messages.
  uint64_t PositionOf(size_t message) const;

  size_t span_messages;
  size_t timed_spans;
  std::vector<size_t> order;
};

class DedupDriver {
 public:
  // Both outlive it.
  DedupDriver(const Settings& settings, const DedupPlan& plan);

  const Workload& workload() const { return workload_; }

  // In M msg/s, each pass into a new index. The first pass has every digest checked, and is not timed.
  Result Time(bool ephemeral);

 private:
  Workload MakeInput();
  void Send(Stream& stream, size_t span) const;

  const Settings& settings_;
  const DedupPlan& plan_;
  DaemonProcess daemon_;
  Client client_;
  Buffer buffer_;
  Workload workload_;
};

}  // namespace hashmesh::bench
