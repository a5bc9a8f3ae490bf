// What a pipeline takes and gives, as far as that is known before it runs. Plain values.
#pragma once

#include <cstdint>
#include <optional>

#include "device/pipeline.h"

namespace hashmesh::server {

// The size of one request.
struct Extent {
  uint64_t messages = 0;  // That it finishes.
  uint64_t groups = 0;    // That it closes.
  // The most records that those groups can have left at the pipeline's end: all together, and any one.
  uint64_t group_records = 0;
  uint64_t largest_group = 0;
};

struct Shape {
  struct Tree {
    bool flags_mutation = false;
    uint64_t named_proofs = 0;
    bool proves_all = false;
    std::optional<uint32_t> depth;
    bool mixes_in_length = false;
  };

  bool takes_digests = false;
  bool emits = false;
  bool has_groups = false;
  bool gives_positions = false;
  // The most records of one group that become results, or leaves.
  uint64_t group_limit = UINT64_MAX;
  std::optional<Tree> tree;

  static Shape Of(const device::Pipeline& pipeline);

  [[nodiscard]] uint64_t MostResults(const Extent& request) const;
  // The most that the answer to a call's only request can take of kResponseBytes.
  [[nodiscard]] uint64_t MostBytes(const Extent& request, bool inline_digests, bool inline_positions) const;
};

}  // namespace hashmesh::server
