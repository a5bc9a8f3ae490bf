// What the host and the nodes agree on for each op: a tile's arguments, the tables that they point to, and
// limits. A table that one tile reads lies in pinned memory. What many tiles read lies in device memory,
// because reads of one address cross the link one after another, about a microsecond each. Digests that ops
// other than the hash ones read lie on 16-byte boundaries.
#pragma once

#include <cstdint>

#include "device/table/layout.h"

namespace hashmesh::device {

struct Bytes {
  const uint8_t* data;
  uint32_t size;
};

struct HashArguments {
  const uint8_t* input;
  union {
    const uint32_t* sizes;
    const Bytes* gathered;
  };
  union {
    void* state;
    uint64_t index;
  };
  uint32_t input_bytes;
  uint32_t rounds;
};

// Tile::flags of a hash tile. A piece of a message may be not the first, and not the last.
inline constexpr uint8_t kPieceResumes = 1;
inline constexpr uint8_t kPieceContinues = 2;
inline constexpr uint8_t kZeroPrefix = 4;

// The most BLAKE3 chunks that a row of messages may have, outside a graph.
inline constexpr uint32_t kBlake3RowChunks = 128;
// A longer BLAKE3 message is cut into subtrees of this size, which any node may hash.
inline constexpr uint32_t kSubtreeBytes = 64 * 1024;

struct CopyArguments {
  const uint8_t* from;
  uint64_t first_number;
  uint32_t bytes;
};

// Stands for a record while records are being ordered, so that they themselves move only once.
struct alignas(16) Key {
  uint64_t prefix;  // The digest's most significant bytes.
  uint32_t index;   // Of the record, or kNoRecord.
  uint32_t group;
};
inline constexpr uint32_t kNoRecord = ~0U;

struct PickArguments {
  const uint8_t* digests;
  union {
    const uint32_t* mask;
    const Key* keys;
  };
  union {
    const uint64_t* positions;
    uint64_t first_position;  // With kPositionsCount.
  };
  uint64_t* picked_positions;
};
inline constexpr uint8_t kPositionsCount = 1;
inline constexpr uint32_t kMostPicks = 1024;

struct BelowArguments {
  const uint8_t* digests;
  const uint8_t* target;  // Most significant first.
  ByteOrder order;
};

// Some of one group's records, to choose the smallest from.
struct Selection {
  const Key* keys;  // If null, they are the `count` records from `first`.
  Key* chosen;      // Gets the lesser of k and `count` keys, ascending, padded with kNoRecord.
  uint32_t first;
  uint32_t count;
  uint32_t bound;  // A record that none of the group's k smallest is above, or kNoRecord.
  uint32_t unused;
};

struct SmallestArguments {
  const uint8_t* digests;
  const Selection* selections;
  Key* queue;  // Room for k keys, rounded up to whole warps.
  uint32_t k;
  ByteOrder order;
};

// Records that one warp sorts: whole groups, or a part of one.
inline constexpr uint32_t kRunRecords = 128;
struct SortRun {
  Key* sorted;
  uint32_t first;
  uint32_t count;
  uint32_t heads[kRunRecords / 32];  // Bit i: record i starts a group.
};

struct SortArguments {
  const uint8_t* digests;
  const SortRun* runs;
  uint32_t k;  // Of each group, only so many keys are written.
  ByteOrder order;
};

struct MergeArguments {
  const uint8_t* digests;
  const Key* from;  // A group's keys, in sorted runs of `width`.
  uint32_t size;
  uint32_t width;
  uint32_t first;  // Of the keys that this tile writes. A multiple of kRunRecords.
};

// Nodes of one level of one tree, to be reduced by `levels` levels. The first is a left child at each of
// those.
inline constexpr uint32_t kSegmentLevels = 8;
struct Segment {
  uint8_t* nodes;  // Overwritten, unless there is nothing to do.
  uint8_t* parents;
  uint64_t leaves;  // Of the whole tree, if `mixes`.
  uint16_t count;   // From 1 to 2^kSegmentLevels.
  uint8_t level;    // Of the nodes; the leaves' is 0.
  uint8_t levels;
  bool mixes;  // The one parent is then hashed with `leaves`.
};

struct MerkleArguments {
  const Segment* segments;
  const uint8_t* zero_roots;  // SSZ: for each level, the root of a tree of zero chunks.
  MerkleScheme scheme;
};

// What the tiles of one batch of keys share. The arrays have an element for each key.
struct alignas(16) IndexJob {
  TableView table;
  const uint8_t* keys;
  const uint64_t* values;   // Or for dedup, positions. If null: zeros, or for dedup, a count.
  const uint64_t* tags;     // If null, zeros.
  uint64_t first_position;  // For dedup: added to each value.
  uint64_t replay;
  uint32_t first_rank;  // How many keys of the same turn come before this batch's.
  IndexOp op;
  uint32_t* entries;  // From kClaim to kCommit.
  uint32_t* kept;     // For dedup: a bit for each key.
  uint8_t* found;     // For the other operations.
  uint64_t* found_values;
  IndexEntry* changes;  // If set, gets the entries that the turn changes, in any order.
};

struct IndexArguments {
  const IndexJob* job;
  uint32_t first;  // Key, entry or bucket. For keys, a multiple of 32.
};

// The most entries of a table that a node holds at once.
inline constexpr uint32_t kTableEntries = 32;

}  // namespace hashmesh::device
