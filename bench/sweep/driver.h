// Sends a cell's batches through its interface, and checks what comes back. For one thread; failure ends the
// job.
#pragma once

#include <map>
#include <memory>

#include "bench/drivers/server.h"
#include "bench/sweep/reference.h"
#include "hashmesh/client.h"

namespace grpc {
class Channel;
}

namespace hashmesh::bench {

// What all the cells share. Each buffer holds the pool.
struct Rig {
  explicit Rig(const Settings& sweep_settings);

  // Leaves the pool's first keys in the job's index if the job needs them there, and otherwise out of it.
  void PrepareIndex(const Job& job, size_t keys);

  const Settings& settings;
  Messages pool;
  // The map gives each key of the pool its rank.
  std::vector<uint64_t> ranks;
  DaemonProcess daemon;
  std::shared_ptr<grpc::Channel> channel;
  Client socket;
  Client shared;
  Buffer socket_buffer;
  Buffer shared_buffer;
  // By the index's name.
  std::map<std::string, IndexStream> preparers;
};

class Driver {
 public:
  // All three outlive it.
  Driver(Rig& rig, const Job& job, const Reference& reference, size_t count);
  virtual ~Driver() = default;

  // Returns the seconds that so many batches took. The first run has every result checked, and later ones a
  // sample.
  double Run(size_t batches);
  size_t most_batches() const;

 protected:
  // Returns the seconds that it took.
  virtual double Send(size_t batches) = 0;

  // The rank in the pool of that batch's first message.
  size_t FirstOf(size_t batch) const { return job_.uses_index() ? batch * count_ : 0; }
  std::string_view BytesOf(size_t batch, std::string_view pool) const {
    return pool.substr(FirstOf(batch) * job_.message_bytes, count_ * job_.message_bytes);
  }
  // What an index operation takes.
  std::span<const uint64_t> ValuesOf(size_t batch) const;
  Links links() const;

  // These take the run's next results. `first_position` is the call's position of the run's first message.
  void CheckRecords(std::span<const Digest> digests, std::span<const uint64_t> positions,
                    int64_t first_position);
  void CheckKeys(std::span<const uint8_t> found, std::span<const uint64_t> values);
  // Takes `results` more, and asks `right(i, index)` of some: the i-th of these, and that of the run.
  void Check(size_t results, absl::FunctionRef<bool(size_t, uint64_t)> right);
  const Digest& DigestAt(uint64_t index) const;
  // Nothing if the pipeline gives none.
  std::optional<uint64_t> PositionAt(uint64_t index) const;

  Rig& rig_;
  const Job& job_;
  const size_t count_;

 private:
  const Reference& reference_;
  size_t batch_results_;
  size_t stride_ = 1;
  uint64_t due_ = 0;
  uint64_t seen_ = 0;
  uint64_t next_ = 0;
};

std::unique_ptr<Driver> UnaryDriver(Rig& rig, const Job& job, const Reference& reference, size_t count);
std::unique_ptr<Driver> StreamDriver(Rig& rig, const Job& job, const Reference& reference, size_t count,
                                     bool shared);
std::unique_ptr<Driver> CommandDriver(Rig& rig, const Job& job, const Reference& reference, size_t count);

// The file that the command reads for so many batches. It is written once.
std::string InputFile(const Rig& rig, const Job& job, size_t count, size_t batches);

// The rate of unary calls of sha256d that each carry all the messages, in M msg/s, with no check.
double TimeUnaryEcho(const Settings& settings, const std::shared_ptr<grpc::Channel>& channel,
                     const Messages& messages);

}  // namespace hashmesh::bench
