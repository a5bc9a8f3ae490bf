// An index's journal on disk. A thread of its own writes all the turns that are waiting, and syncs them once.
//
// Any thread may call it. Whoever starts it keeps a reference until `Stop` has returned, so that it is never
// destroyed on its own thread. After a write or a sync fails, the table may hold changes that the disk does
// not, so every call fails from then on, readers' too.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "device/index.h"
#include "server/store/segment_writer.h"

namespace hashmesh::server::store {

struct LogStats {
  uint64_t segment_bytes = 0;
  uint64_t syncs = 0;
  std::chrono::duration<double> sync_time{};  // With the writes before each.
  absl::Status status;                        // Why calls fail, if they do.
};

class Log final : public device::Journal {
 public:
  // Comes before any other call but `Stop`.
  void Start(SegmentWriter segment);
  // Finishes what was asked for, and fails later calls with `reason`. Blocks. One thread at a time.
  void Stop(const absl::Status& reason);

  void Reserve(uint64_t entries, Done done) override;
  void Append(device::Buffer entries, bool removed, Done done) override;

  // Goes on in `next`, and returns the size of the segment that it leaves. Blocks.
  absl::StatusOr<uint64_t> Switch(SegmentWriter next);

  [[nodiscard]] LogStats ReadStats() const;

 private:
  struct Turn {
    device::Buffer entries;
    bool removed;
    Done done;
  };

  // The rest runs on the log's thread.
  void Run();
  absl::Status Grant(uint64_t bytes);
  absl::StatusOr<uint64_t> SwitchTo(SegmentWriter& next);
  void Commit(std::vector<Turn> turns);
  absl::Status WriteAndSync(const std::vector<Turn>& turns);
  void BreakOn(const absl::Status& status);
  void NoteSegment();  // Under the mutex.

  // The thread's.
  std::optional<SegmentWriter> segment_;
  absl::Status broken_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> chores_;
  std::vector<Turn> turns_;
  uint64_t unsynced_bytes_ = 0;  // Of `turns_`, and of those being written.
  uint64_t promised_bytes_ = 0;  // To the writer whose turn it is.
  uint64_t spare_bytes_ = 0;     // Allocated for those two, and more.
  bool stopping_ = false;
  LogStats stats_;

  std::thread thread_;
};

}  // namespace hashmesh::server::store
