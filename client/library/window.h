// A stream's batches in flight: sends them over its calls, and hands their answers to the handler in order.
//
// One thread at a time sends, flushes or finishes. Reading is a role, not a thread: a sender that must wait
// takes it if it is free, which spares a round trip its thread hops, and otherwise the window's own thread
// does. The first failure cancels every call, and is the status of all that follows.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "auditor.h"
#include "buffer_pool.h"
#include "cutter.h"
#include "daemon.h"

namespace grpc {
class CompletionQueue;
}

namespace hashmesh {

class Call;

class Window {
 public:
  Window(const std::shared_ptr<const Daemon>& daemon, Pipeline pipeline, ResultHandler handler,
         const StreamOptions& options);
  ~Window();

  // Sends a checked batch as one request or more, waiting for room before each.
  absl::Status Send(const Buffer& buffer, const Batch& batch);
  absl::Status Flush();
  absl::Status Finish();

  // Whether the caller may close groups. A refusal leaves the window open.
  absl::Status CheckTakesGroupEnds() const;

  // Any thread may call these. Close returns the status that stands, which is the first one given.
  absl::Status Close(const absl::Status& reason);
  absl::Status status();
  bool open() const { return open_.load(std::memory_order_relaxed); }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  // A request that is not fully answered.
  struct Flight {
    size_t call;
    // How many earlier messages went by other calls.
    uint64_t skipped;
    Due due;
    Buffer payload;
    Sidecar sidecar;
    Clock::time_point sent_at;
  };

  absl::Status SendRequest(const Buffer& buffer, const Batch& batch);
  absl::StatusOr<Sidecar> BorrowSidecar(const Batch& batch, const Due& due);
  absl::Status ReadAnswer(const Flight& flight);
  void ReadWhenNobodyDoes();

  // These are entered and left with `mutex_` held.
  absl::Status WaitUntil(Lock& lock, absl::FunctionRef<bool()> ready);
  void AnswerOldest(Lock& lock);
  bool NeedsReader() const { return !reading_ && !flights_.empty(); }

  const Pipeline pipeline_;
  const PipelineShape shape_;
  const bool sized_groups_;
  const ResultHandler handler_;
  const BatchLimits socket_limits_;
  const BatchLimits shared_limits_;
  BufferPool sidecars_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::vector<std::unique_ptr<Call>> calls_;
  size_t capacity_ = 0;

  // The sender's.
  Ledger ledger_;
  std::vector<uint64_t> messages_by_call_;
  size_t last_call_ = 0;
  // Whether the latest messages lay in shared memory.
  bool sharing_ = false;

  // The reader's.
  v1::HashResponse response_;
  Auditor auditor_;

  std::mutex mutex_;  // Guards what follows, but for reads of `open_`.
  std::deque<Flight> flights_;
  std::vector<size_t> flights_by_call_;
  bool reading_ = false;
  bool flushed_ = false;
  bool standing_by_ = false;
  absl::Status status_;
  std::atomic<bool> open_ = true;
  std::condition_variable answered_;
  std::condition_variable reader_needed_;

  std::thread reader_;
};

}  // namespace hashmesh
