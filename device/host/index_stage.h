// Applies each batch's IndexRequest. Batches of one operation that wait together share a turn.
#pragma once

#include "device/host/table_stage.h"

namespace hashmesh::device {

class IndexStage : public TableStage {
 public:
  IndexStage(const Wiring& wiring, const IndexSpec& spec)
      : TableStage(wiring, StageKind::kIndex, spec.index) {}

 private:
  Script RunRound(const Round& round) override;
  Keys Describe(const Batch& batch, IndexResults& results);
  const uint64_t* Column(const Buffer& column, uint64_t count);
  Buffer ResultColumn(const Buffer& output, size_t width, uint64_t count);

  // An answer may arrive as several batches, of which the first has the request.
  IndexRequest request_;
  uint64_t done_ = 0;
};

}  // namespace hashmesh::device
