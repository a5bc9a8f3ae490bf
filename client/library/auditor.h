// Turns a stream's responses into results, and refuses with DATA_LOSS any that its request cannot account
// for. So an answer that is lost, doubled or out of turn fails the stream, even where a filter leaves the
// number of results open. It is the reader's: one thread at a time calls it, and none after a failure.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ledger.h"
#include "sidecar.h"

namespace hashmesh {

// DATA_LOSS unless the daemon gave as many as were due, or if not `exact`, no more.
absl::Status CheckCount(const char* what, uint64_t count, uint64_t due, bool exact = true);

class Auditor {
 public:
  explicit Auditor(const Pipeline& pipeline);

  // Takes the next response of the answer to `due`. `skipped` is how many earlier messages went by other
  // calls, which this one does not count in its positions. The result points into `response`, `sidecar` and
  // the auditor.
  absl::StatusOr<Results> Read(const Due& due, uint64_t skipped, const Sidecar& sidecar,
                               v1::HashResponse& response);

  // For when every call has ended well.
  absl::Status CheckEnd() const;

 private:
  absl::Status ReadRecords(const Due& due, uint64_t skipped, const Sidecar& sidecar,
                           v1::HashResponse& response, Results& results);
  absl::Status CheckAscending(const Due& due, std::span<const uint64_t> positions);
  absl::Status ReadGroups(const Due& due, const v1::HashResponse& response, Results& results);
  absl::Status ReadTrees(const v1::HashResponse& response, Results& results);
  absl::Status ReadEmitted(const Due& due, const v1::HashResponse& response, Results& results);

  const PipelineShape shape_;
  // Whether the messages alone tell the number of results.
  const bool counted_;
  bool proves_all_ = false;
  uint64_t named_proofs_ = 0;

  // So far in this answer,
  uint64_t answer_results_ = 0;
  size_t answer_groups_ = 0;
  // in the open group,
  uint64_t group_start_ = 0;
  uint64_t group_results_ = 0;
  // and in the stream.
  uint64_t results_ = 0;
  uint64_t groups_ = 0;
  uint64_t leaves_ = 0;  // At most.
  uint64_t proved_ = 0;
  uint64_t emitted_ = 0;

  // The least that the next of each may be.
  uint64_t next_position_ = 0;
  uint64_t next_proved_position_ = 0;
  uint64_t next_mutated_group_ = 0;

  std::vector<Proof> proofs_;
};

}  // namespace hashmesh
