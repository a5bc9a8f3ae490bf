// Gathers single messages and group ends into batches, which it sends when they are full or have waited long
// enough.
//
// One thread at a time, the adder, calls it. Adding a message takes no lock and reads no clock: the adder
// appends to a buffer and publishes a count. A timer thread sends what has been published as a span of that
// same buffer, so it never takes anything from under the adder. A failure closes the window.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "hash_sender.h"

namespace hashmesh {

class Gatherer {
 public:
  // `sender` outlives the gatherer.
  Gatherer(HashSender& sender, const StreamOptions& options);
  // Close the window first, since the timer may be waiting in it.
  ~Gatherer();

  absl::Status Add(std::string_view message) {
    if (message.size() < room_bytes_ && count_ < sizes_.size()) [[likely]] {
      Append(message);
    } else if (absl::Status status = AddPart(message); !status.ok()) {
      return status;
    }
    sizes_[count_++] = static_cast<uint32_t>(std::exchange(open_bytes_, 0));
    published_.store(++added_, std::memory_order_release);  // Acquired in SendPublished.
    return KeepTimerArmed();
  }

  // On success there is room for the message's size.
  absl::Status AddPart(std::string_view part);

  // Gives links to the message that the next Add finishes.
  void LinkNext(std::span<const Link> links);

  absl::Status EndGroup();

  // Sends all that is gathered. Until the next Add, the timer then leaves the window to the adder.
  absl::Status Drain();

  // For good. Only a full buffer or Drain sends from then on.
  void StopTimer();

 private:
  void Append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(end_, bytes.data(), bytes.size());
    end_ += bytes.size();
    room_bytes_ -= bytes.size();
    open_bytes_ += bytes.size();
  }

  absl::Status KeepTimerArmed() {
    return timer_armed_.load(std::memory_order_relaxed) && window_.open() ? absl::OkStatus() : ArmTimer();
  }

  absl::Status NextBuffer();
  absl::Status ArmTimer();
  void RunTimer();

  // These need `mutex_`.
  absl::Status SendPublished();
  absl::Status SendOpenPart();
  std::span<const uint64_t> TakeGroupEnds(size_t messages);
  absl::Status SendWithLinks(Batch batch);

  HashSender& sender_;
  Window& window_;
  const size_t largest_buffer_bytes_;
  const std::chrono::microseconds tick_;

  // The adder's. The open message is the unfinished one, whose unsent bytes end at `end_`.
  char* end_ = nullptr;
  size_t room_bytes_ = 0;
  size_t open_bytes_ = 0;
  size_t count_ = 0;    // Finished messages in this buffer,
  uint64_t added_ = 0;  // and in all buffers so far.
  std::atomic<uint64_t> published_ = 0;
  std::atomic<uint64_t> published_ends_ = 0;
  std::atomic<bool> timer_armed_ = false;

  // The adder replaces these three under `mutex_`, and writes only their unpublished parts without it.
  Buffer buffer_;
  std::vector<uint32_t> sizes_;
  // A ring of the values of `added_` at which groups end. It is emptied before each lap.
  std::vector<uint64_t> group_ends_;

  std::mutex mutex_;  // Guards what follows.
  uint64_t sent_ = 0;
  uint64_t sent_ends_ = 0;
  size_t unsent_index_ = 0;
  size_t unsent_offset_ = 0;
  // The unsent messages' links. The counts stop at the last message that has any.
  std::vector<uint32_t> link_counts_;
  std::vector<uint32_t> link_children_;
  std::vector<uint32_t> link_offsets_;
  bool stopping_ = false;  // Only the adder writes it.
  std::condition_variable wake_timer_;

  std::thread timer_;
};

}  // namespace hashmesh
