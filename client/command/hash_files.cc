#include "hash_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/status.h"
#include "console.h"
#include "file_packer.h"
#include "input.h"

namespace hashmesh::command {
namespace {

constexpr size_t kPrintBytes = size_t{64} << 10;

// Runs `work` on enough threads to keep the cores, or a slow disk, busy with `files`. Dropping them joins
// them.
template <typename Work>
std::vector<std::jthread> StartThreads(size_t files, const Work& work) {
  std::vector<std::jthread> threads(
      std::min(std::clamp<size_t>(std::thread::hardware_concurrency(), 4, 32), files));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  return threads;
}

// Only a regular file has a size.
std::vector<std::optional<uint64_t>> MeasureFiles(std::span<const std::string> paths) {
  std::vector<std::optional<uint64_t>> sizes_bytes(paths.size());
  std::atomic<size_t> next = 0;
  StartThreads(paths.size(), [&] {
    for (size_t file = next++; file < paths.size(); file = next++) {
      struct stat found{};
      if (paths[file] != kStandardInput && stat(paths[file].c_str(), &found) == 0 && S_ISREG(found.st_mode)) {
        sizes_bytes[file] = found.st_size;
      }
    }
  }).clear();
  return sizes_bytes;
}

// Workers pack small files and stream large ones, in any order. All else is left to the reporting thread,
// which streams it when its turn comes: pipes and devices, whose order matters, and files that failed or
// changed size.
class Job {
 public:
  Job(const Client& client, const Pipeline& pipeline, std::span<const std::string> paths)
      : client_(client),
        pipeline_(pipeline),
        paths_(paths),
        sizes_bytes_(MeasureFiles(paths)),
        outcomes_(paths.size()),
        packer_(client, pipeline, sizes_bytes_,
                [this](size_t file, std::optional<Digest> digest) { Settle(file, digest); }),
        workers_(StartThreads(paths.size(), [this] { Fail(Work()); })) {}

  absl::Status Report(FileReporter report) {
    absl::Status status = ReportInOrder(report);
    Fail(status);
    return status;
  }

 private:
  struct Outcome {
    std::atomic<bool> settled = false;
    std::optional<Digest> digest;
  };

  absl::Status Work() {
    FileStreamer streamer(client_, pipeline_, /*regular=*/true);
    for (size_t turn = next_++; turn < paths_.size(); turn = next_++) {
      const size_t file = packer_.order()[turn];
      if (FilePacker::Takes(sizes_bytes_[file])) {
        HASHMESH_TRY(packer_.Pack(file, paths_[file]));
        continue;
      }
      FileDigest digest;
      if (sizes_bytes_[file]) HASHMESH_TRY(streamer.Hash(paths_[file], digest));
      Settle(file, digest.ok() ? std::optional(*digest) : std::nullopt);
    }
    return streamer.Finish();
  }

  absl::Status ReportInOrder(FileReporter report) {
    FileStreamer streamer(client_, pipeline_, /*regular=*/false);
    std::string text;
    for (size_t file = 0; file < paths_.size(); ++file) {
      const Outcome& outcome = outcomes_[file];
      if (!outcome.settled || !outcome.digest || text.size() >= kPrintBytes) {
        HASHMESH_TRY(Print(std::exchange(text, {})));
        HASHMESH_TRY(WaitFor(outcome));
      }
      FileDigest digest;
      if (outcome.digest) {
        digest = *outcome.digest;
      } else {
        HASHMESH_TRY(streamer.Hash(paths_[file], digest));
      }
      text += report(file, digest);
    }
    HASHMESH_TRY(Print(text));
    return streamer.Finish();
  }

  absl::Status WaitFor(const Outcome& outcome) {
    std::unique_lock lock(mutex_);
    awaited_ = &outcome;
    changed_.wait(lock, [&] { return outcome.settled || !failure_.ok(); });
    return outcome.settled ? absl::OkStatus() : failure_;
  }

  void Settle(size_t file, std::optional<Digest> digest) {
    const std::scoped_lock lock(mutex_);
    outcomes_[file].digest = digest;
    outcomes_[file].settled = true;
    if (awaited_ == &outcomes_[file]) changed_.notify_one();
  }

  void Fail(const absl::Status& status) {
    if (status.ok()) return;
    next_ = paths_.size();
    const std::scoped_lock lock(mutex_);
    failure_.Update(status);
    changed_.notify_one();
  }

  const Client& client_;
  const Pipeline& pipeline_;
  const std::span<const std::string> paths_;
  const std::vector<std::optional<uint64_t>> sizes_bytes_;
  std::atomic<size_t> next_ = 0;

  std::mutex mutex_;  // Guards the next three, but a settled outcome may be read without it.
  std::vector<Outcome> outcomes_;
  const Outcome* awaited_ = nullptr;
  absl::Status failure_;
  std::condition_variable changed_;

  FilePacker packer_;
  std::vector<std::jthread> workers_;
};

}  // namespace

absl::Status HashFiles(const Client& client, const Pipeline& pipeline, std::span<const std::string> paths,
                       FileReporter report) {
  return Job(client, pipeline, paths).Report(report);
}

}  // namespace hashmesh::command
