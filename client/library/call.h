// One streaming call, on a completion queue of its own. It starts with its first write.
//
// It has a writer and a reader, each one thread at a time. The reader handles the queue's events while it
// waits, so the thread that waits for an answer is the thread that reads the socket. Only a call that
// overlaps others has a helper thread, which writes, reads and parses until the call has caught up.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "daemon.h"

namespace hashmesh {

class Call {
 public:
  Call(Route route, Method method);
  // Cancels, and waits for gRPC to let go. There is no other reader or writer by then.
  ~Call();

  const Route& route() const { return route_; }

  // The writer's. It never waits, so its caller bounds what is queued. A failure shows in Read.
  void Write(grpc::ByteBuffer request);
  // Whether the requests that follow are left to the helper, since the reader may be at another call.
  void set_overlaps(bool overlaps) { overlaps_ = overlaps; }
  // Ends the input after what is queued, if the call has started.
  void CloseWrites();
  bool started() const { return rpc_ != nullptr; }
  // Counts the messages that a request finishes, and returns how many came before them.
  uint64_t CountMessages(uint64_t count) { return std::exchange(messages_, messages_ + count); }

  // The reader's, once the call has started. False means that the call has ended with OK.
  absl::StatusOr<bool> Read(TakeResponse take);
  // Whether a new call could go on after this `failure` of Read: the connection broke, the daemon stopped, or
  // it tired of a call that was silent or unread.
  bool Broke(const absl::Status& failure);

  // Any thread's.
  void Cancel() { context_.TryCancel(); }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void Help();

  // These are entered and left with `mutex_` held, and let go of it while they call gRPC.
  // Handles one event, or waits for the thread that is doing so.
  void Advance(Lock& lock);
  void StartNextWrite(Lock& lock);
  void StartRead(Lock& lock);
  void OnRead(Lock& lock, bool ok);

  const Route route_;
  const Method method_;

  // The writer's. Any thread may use the last three once the call has started.
  uint64_t messages_ = 0;
  bool overlaps_ = false;
  std::thread helper_;
  std::optional<grpc::CompletionQueue> queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> rpc_;

  // These are gRPC's and then the handling thread's until `reading_` has left kWaiting, and then the
  // reader's. The addresses of the first two are the tags of a read and of the end.
  grpc::ByteBuffer unparsed_;
  grpc::Status status_;
  std::unique_ptr<google::protobuf::MessageLite> response_;
  bool malformed_ = false;

  std::mutex mutex_;  // Guards the rest.
  enum class Reading : uint8_t { kWaiting, kHoldsResponse, kEnded };
  Reading reading_ = Reading::kWaiting;
  // Its address is the tag of a write.
  std::deque<grpc::ByteBuffer> unwritten_;
  // Passes for a write that is done, so that the thread which handles it starts the next.
  std::optional<grpc::Alarm> nudge_;
  bool writing_ = false;
  bool writable_ = true;
  bool closing_ = false;
  // Requests less responses. An answer in several responses makes it too low, which only costs speed.
  size_t owed_ = 0;
  Clock::time_point last_write_ = Clock::now();
  Clock::duration longest_pause_{};

  bool handling_ = false;
  std::condition_variable handled_;
  bool helping_ = false;
  bool ending_ = false;
  std::condition_variable help_wanted_;
};

}  // namespace hashmesh
