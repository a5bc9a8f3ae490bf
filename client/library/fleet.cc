#include "fleet.h"

#include <algorithm>
#include <random>

#include "absl/strings/match.h"
#include "common/status.h"
#include "region.h"

namespace hashmesh {
namespace {

using std::chrono::milliseconds;

constexpr size_t kLeastConnections = 4;
constexpr size_t kMostConnections = 16;
// For every survey but the first, so that a silent address does not put off the next.
constexpr milliseconds kSurveyTimeout{5000};
// How long one daemon's answer waits for the others'.
constexpr milliseconds kGrace{100};
// How soon a wait sees that it is no longer wanted.
constexpr milliseconds kPoll{20};

}  // namespace

absl::StatusOr<std::shared_ptr<Fleet>> Fleet::Connect(const ClientOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(std::shared_ptr<Dialer> dialer, Dialer::Create(options));
  auto fleet = std::make_shared<Fleet>(std::move(dialer));
  std::unique_lock lock(fleet->mutex_);
  fleet->StartSurvey();
  while (!fleet->Settled(Need::kSpread)) fleet->surveyed_.wait_for(lock, kPoll);
  if (fleet->spread_.routes.empty()) return fleet->WhyNoRoute();
  fleet->description_ = fleet->spread_.routes.front().daemon->description();
  return fleet;
}

absl::StatusOr<Route> Fleet::Await(Need need, absl::FunctionRef<bool()> wanted) {
  std::unique_lock lock(mutex_);
  DropDisconnected();
  // A survey that is under way may have looked too early, so only the failure of a later one counts.
  for (const uint64_t earlier = surveys_; wanted();) {
    const bool due = spread_.routes.empty() || Clock::now() - survey_end_ >= options().refresh;
    if (due && !surveying_ && surveys_ == earlier) StartSurvey();
    if (need == Need::kIndex ? Settled(need) : !surveying_ || !spread_.routes.empty()) break;
    surveyed_.wait_for(lock, kPoll);
  }
  if (spread_.routes.empty()) {
    // A daemon that is starting or stopping may answer while its region socket does not.
    return found_.empty() ? WhyNoRoute() : absl::UnavailableError(WhyNoRoute().message());
  }
  if (need != Need::kIndex) return spread_.routes[turns_++ % spread_.routes.size()];
  if (!MayBeSeveral()) return spread_.routes.front();
  return absl::FailedPreconditionError(
      options().server + " stands for several daemons, and an index lives in one; give that one's address");
}

void Fleet::Forget(const Daemon& daemon) {
  const std::scoped_lock lock(mutex_);
  Drop([&](const Daemon& known) { return &known == &daemon; });
}

std::optional<Fleet::Spread> Fleet::SpreadSince(uint64_t& version) {
  const std::scoped_lock lock(mutex_);
  DropDisconnected();
  if (!surveying_ && Clock::now() - survey_end_ >= options().refresh) StartSurvey();
  if (std::exchange(version, version_) == version_) return std::nullopt;
  return spread_;
}

absl::Status Fleet::shared_memory() {
  const std::scoped_lock lock(mutex_);
  if (sharer_ != nullptr) return absl::OkStatus();
  if (daemons_.empty()) return WhyNoRoute();
  const absl::Status& first = daemons_.front()->shared_memory();
  return first.ok() ? absl::FailedPreconditionError("the work is spread over several daemons") : first;
}

std::shared_ptr<const Daemon> Fleet::sharer() {
  const std::scoped_lock lock(mutex_);
  return sharer_;
}

absl::StatusOr<Buffer> Fleet::Allocate(size_t size_bytes) {
  if (size_bytes == 0) return Buffer();
  if (options().transport != Transport::kShared) return AllocateFrom(sharer().get(), size_bytes);
  // A second try, since the first may be how the client learns of a restart.
  for (bool again = true;; again = false) {
    HASHMESH_ASSIGN_OR_RETURN(const Route route, Await(Need::kOneCall));
    absl::StatusOr<Buffer> region = AllocateRegion(*route.daemon, size_bytes);
    if (region.ok() || absl::IsResourceExhausted(region.status()) || !again) return region;
    Forget(*route.daemon);
  }
}

absl::StatusOr<Buffer> Fleet::AllocateFrom(const Daemon* daemon, size_t size_bytes) {
  const bool required = options().transport == Transport::kShared;
  if (daemon != nullptr && (required || size_bytes >= kSmallestRegionBytes)) {
    absl::StatusOr<Buffer> region = AllocateRegion(*daemon, size_bytes);
    if (region.ok() || (required && absl::IsResourceExhausted(region.status()))) return region;
  }
  return AllocatePrivate(size_bytes);
}

absl::StatusOr<Buffer> Fleet::AllocateRegion(const Daemon& daemon, size_t size_bytes) {
  const auto create = [&] { return CreateRegion(daemon.description(), size_bytes, options().timeout); };
  absl::StatusOr<Buffer> region = create();
  return absl::IsResourceExhausted(region.status()) && spares_.Clear() ? create() : region;
}

// The thread before has let go of `mutex_` for good, so it can be joined under it.
void Fleet::StartSurvey() {
  const milliseconds timeout =
      surveys_++ == 0 ? options().timeout : std::min(options().timeout, kSurveyTimeout);
  surveying_ = true;
  survey_start_ = Clock::now();
  failure_ = absl::OkStatus();
  surveyor_ = std::jthread([this, timeout](const std::stop_token& stop) { RunSurvey(stop, timeout); });
}

// If the name cannot be looked up, the addresses that it had may still serve.
void Fleet::RunSurvey(const std::stop_token& stop, milliseconds timeout) {
  const absl::StatusOr<std::vector<Address>> resolved = Resolve(options().server);
  std::unique_lock lock(mutex_);
  failure_ = resolved.status();
  const std::vector<Address> addresses = addresses_ = resolved.value_or(addresses_);
  Drop([&](const Daemon& daemon) {
    return std::ranges::count(addresses, daemon.address().target, &Address::target) == 0;
  });
  const Daemons known = found_;
  lock.unlock();

  Survey(dialer_, addresses, known, timeout, stop, [&](const Address& address, const Finding& finding) {
    const std::scoped_lock noting(mutex_);
    Note(address, finding);
  });

  lock.lock();
  seen_several_ |= daemons_.size() > 1;
  surveying_ = false;
  survey_end_ = Clock::now();
  surveyed_.notify_all();
}

void Fleet::Note(const Address& address, const Finding& finding) {
  if (finding.ok() && std::ranges::count(found_, *finding) != 0) return;
  Drop([&](const Daemon& daemon) { return daemon.address().target == address.target; });
  if (finding.ok()) {
    // Anywhere, so that clients do not all start with the daemon that answers soonest.
    found_.insert(found_.begin() + (std::random_device()() % (found_.size() + 1)), *finding);
    Changed();
  } else if (failure_.ok() || absl::StrContains(failure_.message(), "Connection refused")) {
    // That nothing listens at one of a host's addresses says the least.
    failure_ = finding.status();
  }
}

void Fleet::Drop(absl::FunctionRef<bool(const Daemon&)> gone) {
  if (std::erase_if(found_, [&](const auto& daemon) { return gone(*daemon); }) == 0) return;
  if (found_.empty()) survey_end_ = Clock::now() - options().refresh;
  Changed();
}

// Before a new call could make its channel dial again.
void Fleet::DropDisconnected() {
  Drop([](const Daemon& daemon) { return !daemon.connected(); });
}

void Fleet::Changed() {
  ++version_;
  surveyed_.notify_all();
  spread_ = {};
  daemons_.clear();
  for (const auto& daemon : found_) {
    if (std::ranges::count(daemons_, daemon->instance(), &Daemon::instance) == 0) daemons_.push_back(daemon);
  }
  if (daemons_.empty()) return;

  // A region is of use to one daemon, so by default several are worth more than shared memory.
  const bool required = options().transport == Transport::kShared;
  const auto sharing =
      std::ranges::find_if(daemons_, [](const auto& one) { return one->shared_memory().ok(); });
  if (sharing == daemons_.end() || (!required && daemons_.size() > 1)) {
    sharer_ = nullptr;
  } else if (std::ranges::count(daemons_, sharer_) == 0) {
    sharer_ = *sharing;
  }
  if (sharer_ != nullptr) spread_ = {.routes = {{sharer_}}, .width = 1};
  if (sharer_ != nullptr || required) return;

  const size_t count = daemons_.size();
  spread_.width = options().connections != 0 ? options().connections
                                             : std::clamp(count, kLeastConnections, kMostConnections);
  for (size_t i = 0; i < std::max(spread_.width, count); ++i)
    spread_.routes.push_back({daemons_[i % count], i / count});
}

bool Fleet::Settled(Need need) const {
  return !surveying_ || (!spread_.routes.empty() && Clock::now() - survey_start_ >= kGrace &&
                         (need != Need::kIndex || !MayBeSeveral()));
}

// An address that does not answer may be another daemon's, unless it is just the host's other kind of
// address.
bool Fleet::MayBeSeveral() const {
  return seen_several_ || daemons_.size() > 1 || std::ranges::any_of(addresses_, [&](const Address& address) {
           return std::ranges::count(addresses_, address.family, &Address::family) > 1 &&
                  std::ranges::none_of(
                      found_, [&](const auto& one) { return one->address().target == address.target; });
         });
}

absl::Status Fleet::WhyNoRoute() const {
  if (!found_.empty())
    return Annotate("cannot share memory with hashmeshd at " + options().server,
                    found_.front()->shared_memory());
  return Annotate("cannot reach hashmeshd at " + options().server,
                  failure_.ok() ? absl::UnavailableError("the connection has closed") : failure_);
}

}  // namespace hashmesh
