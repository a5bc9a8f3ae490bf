// What the sweep times. A job is one stage at one size, and a cell is a job through one interface. Plain
// data.
#pragma once

#include <string>
#include <vector>

#include "bench/baselines/groups.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh::bench {

enum class Kind { kHash, kLinked, kBelow, kSmallest, kSort, kMerkle, kDedup, kIndex };
enum class Interface { kUnary, kStream, kShared, kCommand };

// Each cell is timed again at so many times the volume.
inline constexpr size_t kVolumeRatio = 10;
inline constexpr size_t kSmallestKept = 10;
// `below` keeps the digests whose first byte is at most this.
inline constexpr uint8_t kBelowFirstByte = 0x0f;
inline constexpr char kDedupIndex[] = "seen";
inline constexpr char kMapIndex[] = "map";

struct Job {
  Kind kind = Kind::kHash;
  std::string stage;
  // The pipeline, or for kIndex the command's verb.
  std::string text = stage;
  size_t message_bytes = sizeof(Digest);
  // So many messages are sent and then awaited. 0 is bulk: large batches, which a stream does not await.
  size_t batch = 0;
  size_t group = 0;
  HashSpec spec;
  // kLinked: each message links to the one so far before it.
  size_t link_distance = 0;
  TreeScheme scheme = TreeScheme::kBitcoin;
  v1::Operation operation = v1::OPERATION_UNSPECIFIED;

  // Then each batch has keys of its own.
  bool uses_index() const { return kind == Kind::kDedup || kind == Kind::kIndex; }
  bool takes_values() const { return operation == v1::OPERATION_INSERT || operation == v1::OPERATION_UPDATE; }
  const char* index() const { return kind == Kind::kDedup ? kDedupIndex : kMapIndex; }
};

struct Cell {
  std::string name;
  Job job;
  size_t job_number = 0;
  Interface interface = Interface::kShared;
  // The messages of a batch here, and through the interface that takes the most.
  size_t count = 0;
  size_t most_count = 0;
  // The interface has made the job's batch smaller.
  bool capped = false;
};

// Those whose names hold one of `filters`, or all if there is none. A job's cells follow each other.
std::vector<Cell> PlanCells(const Settings& settings, const std::vector<std::string>& filters);

// How many random digests hold the input of any batch.
size_t PoolDigests(const Settings& settings);

const char* NameOf(Interface interface);

}  // namespace hashmesh::bench
