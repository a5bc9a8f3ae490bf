#include "replay.h"

#include <algorithm>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "call.h"
#include "cutter.h"
#include "request.h"
#include "status_macros.h"

namespace hashmesh {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr size_t kLongestKeptBytes = size_t{64} << 20;
constexpr milliseconds kShortestPause{5};
constexpr milliseconds kLongestPause{500};
// Cancel does not cut a dial short.
constexpr milliseconds kDialTimeout{3000};
constexpr milliseconds kLongestRetry = std::chrono::hours(24 * 365);

// It is text, so that it can be typed into a pipeline.
std::string NewId() {
  std::random_device random;
  std::string id;
  for (int word = 0; word < 4; ++word) absl::StrAppend(&id, absl::Hex(random(), absl::kZeroPad8));
  return id;
}

}  // namespace

bool IsBreak(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnknown(status) ||
         absl::IsInternal(status);
}

Replay::Replay(std::shared_ptr<const Daemon> daemon, Pipeline pipeline, const StreamOptions& options)
    : daemon_(std::move(daemon)),
      options_(options),
      pipeline_(std::move(pipeline)),
      has_groups_(ShapeOf(pipeline_).has_groups),
      instance_(daemon_->description().instance()) {
  for (v1::Stage& stage : pipeline_) {
    if (!AddsKeys(stage)) continue;
    v1::DedupStage& dedup = *stage.mutable_dedup();
    if (id_.empty()) {
      id_ = dedup.replay_id().empty() ? NewId() : dedup.replay_id();
      first_position_ = dedup.first_position();
    }
    if (dedup.replay_id().empty()) dedup.set_replay_id(id_);
  }
}

void Replay::NoteAnswered(const Batch& batch) {
  deadline_.reset();
  if (FinishedCount(batch) != 0) open_message_ = "";
  if (!batch.last_message_continues || !open_message_) return;
  const size_t part_bytes = batch.message_size != 0 ? batch.message_size : batch.sizes.back();
  if (open_message_->size() + part_bytes > kLongestKeptBytes) {
    open_message_.reset();
  } else {
    open_message_->append(batch.data.substr(batch.data.size() - part_bytes));
  }
}

absl::Status Replay::Resume(Window& window, uint64_t position, const absl::Status& failure) {
  if (!IsBreak(failure)) return failure;
  if (!open_message_) {
    return GiveUp(failure, absl::StrCat("it was over ", kLongestKeptBytes >> 20, " MiB into a message"),
                  position);
  }
  if (!deadline_) {
    deadline_ = Clock::now() + std::min(options_.retry_for, kLongestRetry);
    pause_ = {};
  }
  absl::Status status = failure;
  while (IsBreak(status)) {
    if (Clock::now() >= *deadline_) return GiveUp(status, "the time for retries ran out", position);
    HASHMESH_RETURN_IF_ERROR(window.Pause(pause_));
    pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
    status = Reconnect(window, position);
  }
  return status;
}

absl::Status Replay::Explain(const absl::Status& failure) const {
  if (id_.empty() || !IsBreak(failure)) return failure;
  return GiveUp(failure, has_groups_ ? "its pipeline has groups" : "retries are off", 0);
}

// A new channel, since one that has failed waits a second before it dials again.
absl::Status Replay::Reconnect(Window& window, uint64_t position) {
  HASHMESH_ASSIGN_OR_RETURN(const std::shared_ptr<const Daemon> daemon,
                            Daemon::Connect({.server = daemon_->options().server,
                                             .transport = Transport::kSocket,
                                             .connections = 1,
                                             .timeout = kDialTimeout}));
  if (daemon->description().instance() != instance_) {
    HASHMESH_RETURN_IF_ERROR(CheckDurable(*daemon));
    instance_ = daemon->description().instance();
  }
  return window.Reopen(daemon->TakeTurn(/*only_one=*/true).front(), [&](Call& call) {
    call_start_ = position;
    regions_lost_.store(instance_ != daemon_->description().instance(), std::memory_order_relaxed);
    return Open(window, call, *daemon, position);
  });
}

// An ephemeral index of the same name is another one, which would call new what the handler has had.
absl::Status Replay::CheckDurable(const Daemon& restarted) const {
  for (const v1::Stage& stage : pipeline_) {
    if (!stage.has_dedup()) continue;
    HASHMESH_ASSIGN_OR_RETURN(const v1::IndexInfo index, restarted.FindIndex(stage.dedup().index()));
    if (index.ephemeral()) {
      return absl::NotFoundError("the daemon has restarted, so the ephemeral index '" + index.name() +
                                 "' is not the one that this stream used");
    }
  }
  return absl::OkStatus();
}

// No shared memory is named before the first answer, which says that the broken call has stopped.
absl::Status Replay::Open(Window& window, Call& call, const Daemon& daemon, uint64_t position) const {
  const auto exchange = [&](const Pipeline& pipeline, const Buffer& buffer, const Batch& batch) {
    call.Write(EncodeRequest(pipeline, buffer, /*in_place=*/false, batch, {}, {}));
    v1::HashResponse response;
    return window.Read(0, response);
  };
  Pipeline resumed = pipeline_;
  for (v1::Stage& stage : resumed) {
    if (AddsKeys(stage)) stage.mutable_dedup()->set_first_position(stage.dedup().first_position() + position);
  }
  HASHMESH_RETURN_IF_ERROR(exchange(resumed, {}, {}));
  if (open_message_->empty()) return absl::OkStatus();

  HASHMESH_ASSIGN_OR_RETURN(const Buffer parts, daemon.Allocate(open_message_->size()));
  std::ranges::copy(*open_message_, parts.data());
  return CutBatch({.data = parts.view(), .message_size = parts.size(), .last_message_continues = true},
                  LimitsFor(daemon.description().limits(), options_, /*shared=*/false),
                  [&](const Batch& part) { return exchange({}, parts, part); });
}

absl::Status Replay::GiveUp(const absl::Status& failure, const std::string& why, uint64_t position) const {
  return {failure.code(), absl::StrCat(failure.message(), "; the stream cannot resume, as ", why,
                                       ". To learn what it added, send its messages again from position ",
                                       position, ", with replay_id=", absl::Utf8SafeCHexEscape(id_),
                                       " first_position=", first_position_ + position)};
}

}  // namespace hashmesh
