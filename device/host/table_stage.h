// What the stages that use an index share: a turn at it, from waiting for the gate to waiting for the
// journal.
//
// A turn needs no more of its client than it has at the start, so a stalled stream never holds an index. A
// writer allocates all it could need before it changes anything, so running out of memory or disk leaves the
// index as it was.
#pragma once

#include "device/host/host_index.h"
#include "device/host/round_stage.h"

namespace hashmesh::device {

class TableStage : public RoundStage {
 public:
  ~TableStage() override { OnDrained(); }  // The script may hold a pass, which needs the index.

 protected:
  // Some keys of a turn. The turn fills in the job's table, ranks, entries and changes.
  struct Keys {
    IndexJob job;
    uint32_t count;
  };

  TableStage(const Wiring& wiring, StageKind kind, std::shared_ptr<Index> index);

  // The jobs are all of one operation. Once it ends, what they wrote is durable.
  Script TakeTurn(std::vector<Keys>& turn);
  // Copies the live entries among some from the cursor.
  Script Scan(uint64_t cursor, IndexResults& results);

 private:
  Script Enter(bool writes, Gate::Pass& pass);
  Script Write(std::vector<Keys>& turn, uint32_t keys, Buffer& changes);
  Script Grow(uint32_t buckets, const IndexJob* job);
  Script RunKeys(Op op, const std::vector<Keys>& turn, const IndexJob* jobs);
  Script RunRange(Op op, const IndexJob* job, uint32_t first, uint32_t end, uint32_t tile_size);
  Script Sync(Gate::Pass& pass, Buffer& changes, bool removed);

  const std::shared_ptr<HostIndex> index_;
};

}  // namespace hashmesh::device
