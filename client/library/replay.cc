#include "replay.h"

#include <algorithm>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "call.h"
#include "common/status.h"
#include "cutter.h"
#include "region.h"
#include "request.h"

namespace hashmesh {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr milliseconds kShortestPause{5};
constexpr milliseconds kLongestPause{500};
constexpr milliseconds kLongestRetry = std::chrono::hours(24 * 365);

// It is text, so that it can be typed into a pipeline.
std::string NewId() {
  std::random_device random;
  std::string id;
  for (int word = 0; word < 4; ++word) absl::StrAppend(&id, absl::Hex(random(), absl::kZeroPad8));
  return id;
}

}  // namespace

Replay::Replay(Pipeline pipeline, milliseconds retry_for, const StreamOptions& options)
    : pipeline_(std::move(pipeline)),
      shape_(ShapeOf(pipeline_)),
      retry_for_(std::min(retry_for, kLongestRetry)),
      options_(options) {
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

absl::Status Replay::Start(Window& window) {
  HASHMESH_TRY(Retry(window, 0, window.Start(), [&] { return window.Start(); }));
  instance_ = window.route().daemon->instance();
  return absl::OkStatus();
}

// A message that lies in one batch is never copied, whatever its size: its last request still holds all of
// it.
void Replay::NoteAnswered(const Batch& batch, const Place& place, const Results& results) {
  deadline_.reset();
  answered_any_ = true;
  if (holds_state() || retry_for_.count() <= 0) return;
  if (!results.digests.empty()) latest_result_ = results.digests.back();
  if (FinishedCount(batch) != 0) open_message_ = "";
  if (!batch.last_message_continues || !place.ends_batch || !open_message_) return;
  const size_t part_bytes = batch.message_size != 0 ? batch.message_size : batch.sizes.back();
  if (open_message_->size() + place.head.size() + part_bytes > options_.kept_message_bytes) {
    open_message_.reset();
  } else {
    open_message_->append(place.head).append(batch.data.substr(batch.data.size() - part_bytes));
  }
}

absl::Status Replay::Resume(Window& window, const Place& place, const absl::Status& failure) {
  if (!window.Broke(failure)) return failure;
  if (holds_state() && answered_any_)
    return GiveUp(failure, shape_.has_groups ? "its pipeline has groups" : "its pipeline is linked", 0);
  if (!open_message_) {
    return GiveUp(absl::AbortedError(failure.message()),
                  absl::StrCat("it keeps only the first ", options_.kept_message_bytes,
                               " bytes of a message that comes in parts"),
                  place.position);
  }
  return Retry(window, place.position, absl::UnavailableError(failure.message()), [&] {
    HASHMESH_ASSIGN_OR_RETURN(const Route route, window.AwaitRoute());
    if (shape_.uses_index && route.daemon->instance() != instance_) {
      HASHMESH_TRY(CheckSameIndexes(*route.daemon));
      instance_ = route.daemon->instance();
    }
    return window.Reopen(route, [&](Call& call) { return Open(window, call, place); });
  });
}

absl::Status Replay::Retry(Window& window, uint64_t position, absl::Status failure,
                           absl::FunctionRef<absl::Status()> attempt) {
  while (IsBreak(failure)) {
    if (!deadline_) {
      deadline_ = Clock::now() + retry_for_;
      pause_ = {};
    } else if (Clock::now() >= *deadline_) {
      return GiveUp(failure, "the time for retries ran out", position);
    }
    if (retry_for_.count() <= 0) return GiveUp(failure, "retries are off", position);
    HASHMESH_TRY(window.Pause(pause_));
    pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
    failure = attempt();
  }
  return failure;
}

// Another index of the same name would call new what the handler has had. An ephemeral one must be another,
// and so must one that lacks the latest result, if it added that.
absl::Status Replay::CheckSameIndexes(const Daemon& successor) const {
  std::optional<Digest> witness = latest_result_;
  for (size_t i = pipeline_.size(); i-- != 0;) {
    const v1::Stage& stage = pipeline_[i];
    if (stage.has_hash()) witness.reset();
    if (!stage.has_dedup()) continue;
    HASHMESH_ASSIGN_OR_RETURN(const v1::IndexInfo index, successor.FindIndex(stage.dedup().index()));
    bool same = !index.ephemeral();
    if (same && witness && AddsKeys(stage)) {
      HASHMESH_ASSIGN_OR_RETURN(same, successor.HasKey(index.name(), *witness));
    }
    if (same) continue;
    return absl::NotFoundError(
        absl::StrCat("the daemon has restarted or another has taken its place, and its index '", index.name(),
                     "' is not the one that this stream used: ",
                     index.ephemeral() ? "it is ephemeral" : "it lacks a key that was added"));
  }
  return absl::OkStatus();
}

// The first answer says that the daemon takes calls, and that a broken one which added keys has stopped.
absl::Status Replay::Open(Window& window, Call& call, const Place& place) const {
  const auto exchange = [&](const Pipeline& pipeline, const Buffer& buffer, const Batch& batch) {
    call.Write(EncodeRequest(pipeline, buffer, call.route().Shares(buffer), batch, {}, {}));
    v1::HashResponse response;
    return window.Read(response);
  };
  const auto send_part = [&](const Buffer& buffer, std::string_view bytes) {
    return CutBatch({.data = bytes, .message_size = bytes.size(), .last_message_continues = !bytes.empty()},
                    LimitsFor(call.route().limits(), options_, call.route().Shares(buffer)),
                    [&](const Batch& part) { return exchange({}, buffer, part); });
  };
  Pipeline resumed = pipeline_;
  for (v1::Stage& stage : resumed) {
    if (AddsKeys(stage))
      stage.mutable_dedup()->set_first_position(stage.dedup().first_position() + place.position);
  }
  HASHMESH_TRY(exchange(resumed, {}, {}));
  if (!open_message_->empty()) {
    HASHMESH_ASSIGN_OR_RETURN(const Buffer kept, AllocatePrivate(open_message_->size()));
    std::ranges::copy(*open_message_, kept.data());
    HASHMESH_TRY(send_part(kept, kept.view()));
  }
  return send_part(place.buffer, place.head);
}

absl::Status Replay::GiveUp(const absl::Status& failure, const std::string& why, uint64_t position) const {
  std::string text = absl::StrCat(failure.message(), "; the stream cannot resume, as ", why);
  if (!id_.empty()) {
    absl::StrAppend(&text, ". To learn what it added, send its messages again from position ", position,
                    ", with replay_id=", absl::Utf8SafeCHexEscape(id_),
                    " first_position=", first_position_ + position);
  } else if (!holds_state()) {
    absl::StrAppend(&text, ". The first unanswered message is at position ", position);
  }
  return {failure.code(), text};
}

}  // namespace hashmesh
