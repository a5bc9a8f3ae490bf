// A stream's requests in flight: lends them memory, sends them over its calls, and has their answers read in
// order. It knows nothing of what they say.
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

#include "absl/functional/function_ref.h"
#include "buffer_pool.h"
#include "lanes.h"

namespace hashmesh {

// A request that is not fully answered. It holds the memory that the daemon may be using.
class Flight {
 public:
  virtual ~Flight() = default;

  // Again on each call that replaces a broken one.
  virtual void WriteTo(Call& call) = 0;
  // The reader's. Takes all of the answer from Window::Read.
  virtual absl::Status ReadAnswer() = 0;

  // What it borrowed from Window::sidecars when it was made.
  size_t sidecar_bytes = 0;
  // Another is sent right after it.
  bool followed = false;
};

class Window {
 public:
  using MakeFlight = absl::FunctionRef<absl::StatusOr<std::unique_ptr<Flight>>(const Route&)>;

  // A `capacity` of 0 suits the number of its calls, and is larger if the daemon works
  // `in_rounds`: it answers one round while it reads the next.
  Window(std::shared_ptr<Fleet> fleet, Need need, Method method, size_t capacity, bool in_rounds);
  // Its thread reads until then, so destroy it before what its flights use.
  ~Window();

  // Finds a daemon. It must succeed before Send; a failure leaves the window open.
  absl::Status Start();
  bool started() const { return started_; }
  // Where the latest request went, or the first will go.
  Route route();

  // For payloads. It fails once the window is closed.
  absl::StatusOr<Buffer> Borrow(size_t size_bytes);
  BufferPool& sidecars() { return sidecars_; }

  // Waits for room, picks the least busy call or else the one before, and sends the flight made for it.
  absl::Status Send(bool same_call, MakeFlight make);
  bool sent_any() const { return sent_any_; }
  absl::Status Flush();
  // Promises that the sender will stay until the window is closed, which then needs no thread of its own.
  void ExpectFinish();
  // After that: ends the calls' input, flushes, and closes with what `check` says.
  absl::Status Finish(absl::FunctionRef<absl::Status()> check);

  // The next five are for Flight::ReadAnswer, and act on that flight's call.
  template <class Response>
  absl::Status Read(Response& response) {
    return ReadWith(
        [&](google::protobuf::MessageLite& next) { response.Swap(&static_cast<Response&>(next)); });
  }
  // See Call::Broke.
  bool Broke(const absl::Status& failure);
  absl::StatusOr<Route> AwaitRoute();
  // Replaces the call. `open` must start the new one, and unless it fails, the old one's flights are then
  // sent again. No flight is made or written elsewhere meanwhile.
  absl::Status Reopen(const Route& route, absl::FunctionRef<absl::Status(Call&)> open);
  // Returns early, with the reason, if the window closes.
  absl::Status Pause(std::chrono::milliseconds time);

  // Any thread may call these. Close returns the status that stands, which is the first one given.
  absl::Status Close(const absl::Status& reason);
  void Cancel() { Close(absl::CancelledError("the stream was cancelled")).IgnoreError(); }
  absl::Status status();
  bool open() const { return open_.load(std::memory_order_relaxed); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Sent {
    Lane* lane;
    std::unique_ptr<Flight> flight;
  };

  absl::Status ReadWith(TakeResponse take);
  void CloseWrites();
  absl::Status EndCalls();
  void ReadWhenNobodyDoes();

  // These are entered and left with `mutex_` held.
  absl::Status WaitUntil(Lock& lock, absl::FunctionRef<bool()> ready);
  void AnswerOldest(Lock& lock);
  bool HasRoom() const;
  bool NeedsReader() const { return !reading_ && !flights_.empty(); }

  const std::shared_ptr<Fleet> fleet_;
  const Need need_;
  const size_t capacity_;
  const bool in_rounds_;
  BufferPool payloads_;
  BufferPool sidecars_;

  // The sender's.
  bool started_ = false;
  bool sent_any_ = false;
  std::thread reader_;

  // The reader's: that of the oldest flight.
  Lane* read_lane_ = nullptr;

  // Held from the making of a flight until it is in `flights_`. Taken before `mutex_`.
  std::mutex write_mutex_;

  std::mutex mutex_;  // Guards what follows, but for reads of `open_`.
  std::deque<Sent> flights_;
  // The reader replaces a lane's call only while it holds both mutexes, and it alone removes a lane.
  Lanes lanes_;
  uint64_t fleet_version_ = 0;
  bool reading_ = false;
  bool flushed_ = false;
  bool standing_by_ = false;
  bool finishing_ = false;
  absl::Status status_;
  std::atomic<bool> open_ = true;
  std::condition_variable answered_;
  std::condition_variable reader_needed_;
};

}  // namespace hashmesh
