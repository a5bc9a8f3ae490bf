// What a row hashes, how, and what must come out. Plain data that any thread may read.
#pragma once

#include "bench/harness/digests.h"
#include "bench/harness/messages.h"
#include "bench/harness/timing.h"
#include "device/pipeline.h"

namespace hashmesh::bench {

using device::HashSpec;
inline constexpr HashSpec kSha256{device::Algorithm::kSha256};
inline constexpr HashSpec kSha256d{device::Algorithm::kSha256, 2};
inline constexpr HashSpec kSha3{device::Algorithm::kSha3};
inline constexpr HashSpec kKeccak{device::Algorithm::kKeccak};
inline constexpr HashSpec kBlake3{device::Algorithm::kBlake3};

struct Workload {
  HashSpec spec;
  Messages messages;
  // What one lap of the messages is worth, in the row's unit times a second.
  double lap_work = 0;
  // Filled by whatever the row trusts, before the mesh is timed.
  Digests expected{messages.count()};

  double message_work() const { return lap_work / messages.count(); }
};

inline Workload InMegaMessages(const HashSpec& spec, Messages messages) {
  const double lap_work = messages.count() / kMega;
  return {spec, std::move(messages), lap_work};
}

inline Workload InGigabytes(const HashSpec& spec, Messages messages) {
  const double lap_work = messages.bytes().size() / kGiga;
  return {spec, std::move(messages), lap_work};
}

}  // namespace hashmesh::bench
