// The region beside a request's payload. It takes the answer's digests, then their positions, then the
// batch's sizes. Plain data; where it has no room for one of these, that travels through the socket.
#pragma once

#include <cstdint>

#include "hashmesh/stream.h"

namespace hashmesh {

struct Sidecar {
  // How many of each there is room for.
  size_t digests = 0;
  size_t positions = 0;
  size_t sizes = 0;
  Buffer region;

  size_t positions_offset() const { return digests * sizeof(Digest); }
  size_t sizes_offset() const { return positions_offset() + (positions * sizeof(uint64_t)); }
  size_t size_bytes() const { return sizes_offset() + (sizes * sizeof(uint32_t)); }
};

}  // namespace hashmesh
