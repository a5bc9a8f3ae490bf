// Lets a stream whose `dedup` adds keys outlive its connection. Every adding stage has a replay id, under
// which the daemon gives the same answer to a message that is sent again at the same position. After a break,
// a new call starts at the oldest unanswered request, and tells the daemon that position.
//
// The stream's reader alone calls what is not const. Any thread may call the rest, but for `call_start`.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>

#include "window.h"

namespace hashmesh {

// Whether a call that failed so may have lost its connection, or its daemon.
bool IsBreak(const absl::Status& status);

class Replay {
 public:
  Replay(std::shared_ptr<const Daemon> daemon, Pipeline pipeline, const StreamOptions& options);

  // With an id in every adding stage: its own, or else this one, which is empty if there is no such stage.
  const Pipeline& pipeline() const { return pipeline_; }
  const std::string& id() const { return id_; }

  bool resumable() const { return !id_.empty() && !has_groups_ && options_.retry_for.count() > 0; }
  // The stream's position of the current call's first message.
  uint64_t call_start() const { return call_start_; }
  // The daemon has restarted, and knows none of the client's regions.
  bool regions_lost() const { return regions_lost_.load(std::memory_order_relaxed); }

  // Takes each batch once it is answered.
  void NoteAnswered(const Batch& batch);
  // Gives the window a new call, or returns why not. `position` is that of the oldest flight.
  absl::Status Resume(Window& window, uint64_t position, const absl::Status& failure);
  // For a stream that is not resumable: `failure`, with how to learn what the stream has added.
  absl::Status Explain(const absl::Status& failure) const;

 private:
  absl::Status Reconnect(Window& window, uint64_t position);
  absl::Status CheckDurable(const Daemon& restarted) const;
  absl::Status Open(Window& window, Call& call, const Daemon& daemon, uint64_t position) const;
  absl::Status GiveUp(const absl::Status& failure, const std::string& why, uint64_t position) const;

  const std::shared_ptr<const Daemon> daemon_;
  const StreamOptions options_;
  Pipeline pipeline_;
  const bool has_groups_;
  std::string id_;
  // The caller's `DedupStage.first_position`.
  uint64_t first_position_ = 0;

  std::string instance_;
  uint64_t call_start_ = 0;
  std::atomic<bool> regions_lost_ = false;
  // Set by the first break since the last answer.
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::chrono::milliseconds pause_{};
  // The answered parts of the unfinished message, unless they grew too long to keep.
  std::optional<std::string> open_message_ = "";
};

}  // namespace hashmesh
