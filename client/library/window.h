// A stream's requests in flight: sends them over its calls, and has their answers read in order. It knows
// nothing of what they say.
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
#include "daemon.h"

namespace grpc {
class ByteBuffer;
class CompletionQueue;
}  // namespace grpc

namespace hashmesh {

class Call;

// A request that is not fully answered. It holds the memory that the daemon may be using.
class Flight {
 public:
  virtual ~Flight() = default;

  virtual grpc::ByteBuffer Encode(bool opens_call) = 0;
  // The reader's. Takes all of the answer from Window::Read.
  virtual absl::Status ReadAnswer() = 0;
};

class Window {
 public:
  using MakeFlight = absl::FunctionRef<absl::StatusOr<std::unique_ptr<Flight>>(size_t call)>;

  // One call of `method` on each channel. A `capacity` of 0 suits their number, and is larger if the daemon
  // works `in_rounds`: it answers one round while it reads the next.
  Window(const Daemon::Channels& channels, const char* method, size_t capacity, bool in_rounds);
  // Its thread reads until then, so destroy it before what its flights use.
  ~Window();

  size_t calls() const { return flights_by_call_.size(); }

  // Waits for room, picks the least busy call or else the one before, and sends the flight made for it.
  absl::Status Send(bool same_call, MakeFlight make);
  bool sent_any() const { return sent_any_; }
  absl::Status Flush();
  // Flushes, ends the calls, and closes with what `judge` makes of how they ended. `spare` takes any answer
  // that should not be there.
  absl::Status Finish(google::protobuf::MessageLite& spare,
                      absl::FunctionRef<absl::Status(const absl::Status&)> judge);

  // These three are for Flight::ReadAnswer.
  absl::Status Read(size_t call, google::protobuf::MessageLite& response);
  // Replaces the only call by one on `channel`. `open` must start it, and unless it fails, every flight is
  // then sent again. No flight is made or encoded elsewhere meanwhile.
  absl::Status Reopen(const std::shared_ptr<grpc::Channel>& channel,
                      absl::FunctionRef<absl::Status(Call&)> open);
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
    size_t call;
    std::unique_ptr<Flight> flight;
  };

  absl::Status EndCalls(google::protobuf::MessageLite& spare);
  void ReadWhenNobodyDoes();

  // These are entered and left with `mutex_` held.
  absl::Status WaitUntil(Lock& lock, absl::FunctionRef<bool()> ready);
  void AnswerOldest(Lock& lock);
  bool NeedsReader() const { return !reading_ && !flights_.empty(); }

  const char* const method_;
  const size_t capacity_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  // The reader replaces a call only while it holds both mutexes.
  std::vector<std::unique_ptr<Call>> calls_;

  // The sender's.
  size_t last_call_ = 0;
  bool sent_any_ = false;

  // Held from the making of a flight until it is in `flights_`. Taken before `mutex_`.
  std::mutex write_mutex_;

  std::mutex mutex_;  // Guards what follows, but for reads of `open_`.
  std::deque<Sent> flights_;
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
