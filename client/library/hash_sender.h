// A Stream's batches: sends them through its window as HashRequests, and hands their results to the handler.
// Threads use it as they use the window, which any failure closes.
#pragma once

#include "auditor.h"
#include "cutter.h"
#include "replay.h"
#include "window.h"

namespace hashmesh {

class HashSender {
 public:
  HashSender(const std::shared_ptr<Fleet>& fleet, const Pipeline& pipeline, ResultHandler handler,
             const StreamOptions& options);

  // Sends a checked batch as one request or more, waiting for room before each.
  absl::Status Send(const Buffer& buffer, const Batch& batch);
  absl::Status Finish();

  // Whether the caller may close groups. A refusal leaves the window open.
  absl::Status CheckTakesGroupEnds() const;
  // Likewise, whether messages may have links.
  absl::Status CheckTakesLinks() const;

  const PipelineShape& shape() const { return shape_; }
  Window& window() { return window_; }
  const std::string& replay_id() const { return replay_.id(); }

 private:
  struct Request;

  absl::Status Start();
  absl::Status SendLast();
  absl::Status SendRequest(const Batch& batch, const Place& place);
  absl::StatusOr<std::unique_ptr<Flight>> MakeRequest(const Route& route, const Batch& batch,
                                                      const Place& place);
  absl::StatusOr<Sidecar> BorrowSidecar(const Route& route, const Due& due, size_t numbers);
  BatchLimits LimitsOn(const Route& route, const Buffer& buffer) const;
  bool MustCutAgain(const Route& route, const Request& request) const;
  void Write(Request& request, Call& call);

  absl::Status ReadAnswer(const Request& request);
  absl::Status ReadWholeAnswer(const Request& request);
  absl::Status HandOver(const Request& request);

  const PipelineShape shape_;
  const StreamOptions options_;
  const ResultHandler handler_;
  Replay replay_;

  // The sender's.
  Ledger ledger_;
  // Whether the latest messages lay in shared memory.
  bool sharing_ = false;

  // The reader's.
  v1::HashResponse response_;
  Auditor auditor_;

  Window window_;
};

}  // namespace hashmesh
