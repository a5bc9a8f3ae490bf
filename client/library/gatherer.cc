#include "gatherer.h"

#include <algorithm>

#include "common/status.h"
#include "common/sum.h"

namespace hashmesh {
namespace {

// Buffers grow from the first size to the largest, so that a small job makes no region.
constexpr size_t kFirstBufferBytes = size_t{64} << 10;
constexpr size_t kLargestBufferBytes = size_t{2} << 20;
constexpr size_t kGrowth = 4;
constexpr size_t kRingEnds = 16384;

constexpr std::chrono::microseconds kShortestTick{50};
constexpr std::chrono::hours kLongestTick{24};
// See RunTimer.
constexpr std::chrono::seconds kIdleTick{1};

}  // namespace

Gatherer::Gatherer(HashSender& sender, const StreamOptions& options)
    : sender_(sender),
      window_(sender.window()),
      largest_buffer_bytes_(options.batch_bytes == 0
                                ? kLargestBufferBytes
                                : std::min<size_t>(options.batch_bytes, size_t{1} << 30)),
      tick_(std::clamp<std::chrono::microseconds>(options.max_wait / 2, kShortestTick, kLongestTick)) {}

Gatherer::~Gatherer() {
  StopTimer();
  if (timer_.joinable()) timer_.join();
}

void Gatherer::StopTimer() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  wake_timer_.notify_one();
}

absl::Status Gatherer::AddPart(std::string_view part) {
  if (!window_.open()) return window_.status();
  // A message is cut only when it has a whole buffer to itself, so its parts are all of the buffers' sizes.
  const bool follows_others = end_ - open_bytes_ != buffer_.data();
  if (count_ == sizes_.size() || (part.size() > room_bytes_ && follows_others)) {
    HASHMESH_TRY(NextBuffer());
  }
  while (part.size() > room_bytes_) {
    const size_t fitting_bytes = room_bytes_;
    Append(part.substr(0, fitting_bytes));
    part.remove_prefix(fitting_bytes);
    HASHMESH_TRY(NextBuffer());
  }
  Append(part);
  return absl::OkStatus();
}

void Gatherer::LinkNext(std::span<const Link> links) {
  const std::scoped_lock lock(mutex_);
  link_counts_.resize(added_ - sent_);
  link_counts_.push_back(links.size());
  for (const Link& link : links) {
    link_children_.push_back(link.child);
    link_offsets_.push_back(link.offset);
  }
}

absl::Status Gatherer::EndGroup() {
  const uint64_t ended = published_ends_.load(std::memory_order_relaxed);
  if (ended % kRingEnds == 0) {
    const std::scoped_lock lock(mutex_);
    if (ended != 0) HASHMESH_TRY(SendPublished());
    group_ends_.resize(kRingEnds);
  }
  group_ends_[ended % kRingEnds] = added_;
  published_ends_.store(ended + 1, std::memory_order_release);  // Acquired in TakeGroupEnds.
  return KeepTimerArmed();
}

absl::Status Gatherer::Drain() {
  const std::scoped_lock lock(mutex_);
  HASHMESH_TRY(SendPublished());
  return SendOpenPart();
}

absl::Status Gatherer::NextBuffer() {
  const std::scoped_lock lock(mutex_);
  HASHMESH_TRY(SendPublished());
  if (open_bytes_ == buffer_.size()) HASHMESH_TRY(SendOpenPart());

  // The daemon places a graph by its first request, so that should show enough of it.
  const size_t least_bytes = sender_.shape().takes_links ? kLargestBufferBytes : kFirstBufferBytes;
  const size_t size_bytes = std::min(std::max(least_bytes, buffer_.size() * kGrowth), largest_buffer_bytes_);
  absl::StatusOr<Buffer> next = window_.Borrow(size_bytes);
  if (!next.ok()) return window_.Close(next.status());
  const std::string_view open(end_ - open_bytes_, open_bytes_);
  end_ = next->data();
  room_bytes_ = size_bytes;
  open_bytes_ = count_ = unsent_index_ = unsent_offset_ = 0;
  Append(open);
  buffer_ = *std::move(next);
  sizes_.resize(std::max<size_t>(size_bytes / sizeof(Digest), 1));
  return absl::OkStatus();
}

absl::Status Gatherer::SendPublished() {
  const size_t count = published_.load(std::memory_order_acquire) - sent_;
  const std::span<const uint64_t> group_ends = TakeGroupEnds(count);
  if (count == 0 && group_ends.empty()) return absl::OkStatus();
  const std::span<const uint32_t> sizes = std::span(sizes_).subspan(unsent_index_, count);
  size_t size_bytes = 0;
  uint32_t differing_bits = 0;
  for (const uint32_t size : sizes) {
    size_bytes += size;
    differing_bits |= size ^ sizes.front();
  }
  Batch batch{.data = buffer_.view().substr(unsent_offset_, size_bytes), .group_ends = group_ends};
  if (differing_bits == 0 && size_bytes != 0) {
    batch.message_size = sizes.front();
  } else {
    batch.sizes = sizes;
  }
  sent_ += count;
  unsent_index_ += count;
  unsent_offset_ += size_bytes;
  return link_counts_.empty() ? sender_.Send(buffer_, batch) : SendWithLinks(batch);
}

// What stays behind belongs to a message that is not yet published.
absl::Status Gatherer::SendWithLinks(Batch batch) {
  const size_t messages = MessageCount(batch);
  if (link_counts_.size() < messages) link_counts_.resize(messages);
  const auto counts = std::span(link_counts_).first(messages);
  const size_t links = Sum(counts);
  batch.links = {counts, std::span(link_children_).first(links), std::span(link_offsets_).first(links)};
  absl::Status sent = sender_.Send(buffer_, batch);
  link_counts_.erase(link_counts_.begin(), link_counts_.begin() + messages);
  link_children_.erase(link_children_.begin(), link_children_.begin() + links);
  link_offsets_.erase(link_offsets_.begin(), link_offsets_.begin() + links);
  return sent;
}

// The messages were counted first, so every end among them is published by now. Later ends wait for theirs.
std::span<const uint64_t> Gatherer::TakeGroupEnds(size_t messages) {
  const size_t published = published_ends_.load(std::memory_order_acquire) - sent_ends_;
  const std::span<uint64_t> ends = std::span(group_ends_).subspan(sent_ends_ % kRingEnds, published);
  size_t count = 0;
  while (count < ends.size() && ends[count] <= sent_ + messages) ends[count++] -= sent_;
  sent_ends_ += count;
  return ends.first(count);
}

absl::Status Gatherer::SendOpenPart() {
  if (open_bytes_ == 0) return absl::OkStatus();
  const std::string_view part = buffer_.view().substr(unsent_offset_, std::exchange(open_bytes_, 0));
  unsent_offset_ += part.size();
  return sender_.Send(buffer_, {.data = part, .message_size = part.size(), .last_message_continues = true});
}

absl::Status Gatherer::ArmTimer() {
  if (!window_.open()) return window_.status();
  if (!timer_.joinable() && !stopping_) timer_ = std::thread(&Gatherer::RunTimer, this);
  {
    const std::scoped_lock lock(mutex_);
    timer_armed_.store(true, std::memory_order_relaxed);
  }
  wake_timer_.notify_one();
  return absl::OkStatus();
}

// A message or group end is sent at the second tick that sees it, so a busy adder fills its batches first. A
// quiet tick disarms the timer. The adder pays for no fence, so it may publish and still read the timer as
// armed; the tick after finds that message, and the idle tick stands behind it so that no timing is assumed.
void Gatherer::RunTimer() {
  std::unique_lock lock(mutex_);
  for (uint64_t seen = 0; !stopping_;) {
    if (sent_ + sent_ends_ < seen && !SendPublished().ok()) return;
    const uint64_t published =
        published_.load(std::memory_order_relaxed) + published_ends_.load(std::memory_order_relaxed);
    const bool quiet = std::exchange(seen, published) == published;
    if (quiet && !timer_armed_.exchange(false, std::memory_order_relaxed)) {
      wake_timer_.wait_for(lock, kIdleTick,
                           [&] { return stopping_ || timer_armed_.load(std::memory_order_relaxed); });
    } else {
      wake_timer_.wait_for(lock, tick_, [&] { return stopping_; });
    }
  }
}

}  // namespace hashmesh
