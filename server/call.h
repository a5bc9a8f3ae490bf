// One call's traffic, from requests to a stream's inbox and from its sink to responses, whatever the RPC's
// shape.
//
// It reads only while the inbox has room, and takes from the sink only while no write is in flight: that is
// all the backpressure there is, and HTTP/2 flow control carries it to the client.
//
// gRPC's threads and the engine's report events at any time. Whichever finds the call idle drives it until no
// event is left, and the others leave at once, so none blocks. Only the driver touches the stream or starts
// an operation. A call finishes only when no node uses its memory. It is held by a shared_ptr, so it outlives
// gRPC's use of it for as long as an engine thread is inside it.
#pragma once

#include <atomic>
#include <deque>

#include "server/allowance.h"
#include "server/codec.h"
#include "server/leases.h"
#include "server/linger.h"
#include "server/rpc.h"

namespace hashmesh::server {

class Call : public device::Listener,
             public Leases::Holder,
             public Rpc,
             public std::enable_shared_from_this<Call> {
 public:
  void OnProgress() final { Signal(kProgress); }
  void OnIndexDropped() final { Signal(kDropped); }
  bool Stop() final;
  void OnSecond() final { Signal(kSecond); }
  void OnDrain() final { Signal(kDrain); }
  void OnFault() final { Signal(kFault); }

 protected:
  Call(const CallContext& context, Method method, grpc::CallbackServerContext& rpc);

  // The operations. At most one read and one write are in flight, and `End` comes last, with no write in
  // flight.
  virtual void Read() = 0;
  virtual void Write(grpc::ByteBuffer& response) = 0;  // Takes the bytes.
  virtual void End(grpc::Status status) = 0;

  // The events. `OnRequest` and `OnEndOfInput` answer a `Read`.
  void Begin();
  void OnRequest(grpc::ByteBuffer& request);
  void OnEndOfInput();
  void OnWritten() { Signal(kWritten); }
  void OnBroken() { Signal(kBroken); }
  // gRPC is done with the call. This may destroy it.
  void OnGone();

 private:
  enum Event : uint32_t {
    kProgress = 1,
    kRead = 2,
    kWritten = 4,
    kBroken = 8,
    kDropped = 16,
    kSecond = 32,
    kDrain = 64,
    kFault = 128,
    kDriving = 256
  };

  struct Unanswered {
    std::chrono::steady_clock::time_point accepted_at;
    uint64_t queued_bytes;  // Taken from the allowance.
    bool silent;            // It is an end of input that closes no group, so the client expects no answer.
  };

  void Signal(uint32_t event);
  void DriveUntilNoEventIsLeft();
  void Drive(uint32_t events);
  void CountSecond();
  void Abort(absl::Status status);
  void Accept();
  absl::Status Submit(device::Batch batch);
  void Pump();
  void Respond(Response& response);
  void ReadIfRoom();
  void SetHeld(bool held);
  void FinishIfDone();

  std::atomic<uint32_t> events_ = kDriving;  // `Begin` is the first driver.
  // No work is left, and none will start. Released by the driver, and acquired in `Stop`.
  std::atomic<bool> stopped_ = false;

  // The reader's while a read is in flight, so that a payload is copied while the driver writes. kRead hands
  // them back. Once `read_end_` is set, the input has ended for that reason, after the batch if there is one.
  Leases leases_;
  const std::unique_ptr<Decoder> decoder_;
  std::optional<device::Batch> read_batch_;
  uint64_t read_bytes_ = 0;
  std::optional<absl::Status> read_end_;

  // The driver's.
  Allowance allowance_;
  Linger linger_;
  std::unique_ptr<device::Stream> stream_;
  std::unique_ptr<Encoder> encoder_;
  std::deque<Unanswered> unanswered_;
  std::optional<absl::Status> end_status_;  // Set once nothing more will be read.
  uint32_t seconds_waited_ = 0;             // For the client, to read or to write.
  bool ends_with_large_response_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool held_ = false;
  bool broken_ = false;
  bool finished_ = false;
};

}  // namespace hashmesh::server
