// The daemons that ClientOptions::server stands for, and which of them a call or a buffer should use. A
// client and its streams own it together, and any thread may call it.
//
// It learns of them by surveys, which run on a thread of their own, one at a time, and only while the client
// is in use.
#pragma once

#include <condition_variable>
#include <optional>
#include <thread>

#include "spares.h"
#include "survey.h"

namespace hashmesh {

// What a stream needs of its daemons.
enum class Need : uint8_t {
  // Any request may go to any of them.
  kSpread,
  // All go by one call,
  kOneCall,
  // and that to the only daemon there is.
  kIndex,
};

class Fleet {
 public:
  // Returns once a daemon has answered, or all have failed to.
  static absl::StatusOr<std::shared_ptr<Fleet>> Connect(const ClientOptions& options);
  explicit Fleet(std::shared_ptr<Dialer> dialer) : dialer_(std::move(dialer)) {}

  const ClientOptions& options() const { return dialer_->options(); }
  const v1::DescribeResponse& description() const { return description_; }

  // A route for a new call, another each time. If none is known, it waits for a survey while that is
  // `wanted`.
  absl::StatusOr<Route> Await(Need need, absl::FunctionRef<bool()> wanted = Always);
  // For a daemon whose call has broken. A survey finds it again if it is still there.
  void Forget(const Daemon& daemon);

  // What a stream may spread over: any `width` of the routes, of which there may be none.
  struct Spread {
    std::vector<Route> routes;
    size_t width = 0;
  };
  // Gives nothing if it is as it was at `version`, and otherwise updates that. It never waits.
  std::optional<Spread> SpreadSince(uint64_t& version);

  absl::Status shared_memory();
  // The daemon that regions come from, if any does.
  std::shared_ptr<const Daemon> sharer();
  // Zeroed memory, shared or private as the transport says.
  absl::StatusOr<Buffer> Allocate(size_t size_bytes);
  // The same for a stream, which does not wait. If `daemon` has gone, the memory is private whatever the
  // transport, so that the stream lives to resume.
  absl::StatusOr<Buffer> AllocateFrom(const Daemon* daemon, size_t size_bytes);
  Spares& spares() { return spares_; }

 private:
  using Clock = std::chrono::steady_clock;

  static bool Always() { return true; }
  absl::StatusOr<Buffer> AllocateRegion(const Daemon& daemon, size_t size_bytes);
  void RunSurvey(const std::stop_token& stop, std::chrono::milliseconds timeout);

  // These need `mutex_`.
  void StartSurvey();
  void Note(const Address& address, const Finding& finding);
  void Drop(absl::FunctionRef<bool(const Daemon&)> gone);
  void DropDisconnected();
  void Changed();
  bool Settled(Need need) const;
  bool MayBeSeveral() const;
  absl::Status WhyNoRoute() const;

  const std::shared_ptr<Dialer> dialer_;
  // Connect sets it.
  v1::DescribeResponse description_;
  Spares spares_;

  std::mutex mutex_;  // Guards what follows.
  std::vector<Address> addresses_;
  // One for each address that answered, so a daemon with two addresses is there twice.
  Daemons found_;
  // These four follow from `found_`. The sharer outlasts a moment in which no daemon is known.
  Daemons daemons_;
  std::shared_ptr<const Daemon> sharer_;
  Spread spread_;
  uint64_t version_ = 1;
  // Two daemons have answered one survey.
  bool seen_several_ = false;
  size_t turns_ = 0;

  uint64_t surveys_ = 0;
  bool surveying_ = false;
  Clock::time_point survey_start_;
  Clock::time_point survey_end_;
  absl::Status failure_;
  std::condition_variable surveyed_;
  std::jthread surveyor_;
};

}  // namespace hashmesh
