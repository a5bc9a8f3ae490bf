// Hashes many small files of known sizes through one stream. Their places in its batches are laid out first,
// so any number of threads can then read files straight into the batches. The thread that completes one sends
// it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hashmesh/client.h"

namespace hashmesh::command {

class FilePacker {
 public:
  // Told each file's digest, or nothing if the file could not be read or was not of its expected size.
  using Handler = std::function<void(size_t file, std::optional<Digest> digest)>;

  static bool Takes(std::optional<uint64_t> size_bytes) {
    return size_bytes && *size_bytes <= kLargestFileBytes;
  }

  // A file is its index in `sizes_bytes`. Those that the packer does not take are left out.
  FilePacker(const Client& client, const Pipeline& pipeline,
             std::span<const std::optional<uint64_t>> sizes_bytes, Handler handler);

  // Every file, taken or not, in the order in which to read them.
  std::span<const size_t> order() const { return order_; }

  // Call this once for each file taken, roughly in that order. The last call to return has seen every file
  // handled. An error is the stream's.
  absl::Status Pack(size_t file, const std::string& path);

 private:
  static constexpr uint64_t kLargestFileBytes = uint64_t{2} << 20;

  struct FileBatch {
    std::vector<size_t> files;
    std::vector<uint32_t> sizes;
    size_t size_bytes = 0;

    std::mutex mutex;  // Guards these two.
    Buffer buffer;
    size_t packed = 0;
  };

  struct Place {
    FileBatch* batch = nullptr;
    size_t offset = 0;
    size_t size_bytes = 0;
    bool read = false;
  };

  absl::StatusOr<char*> Open(FileBatch& batch);
  absl::Status Send(FileBatch& batch);
  absl::Status Deliver(const Results& results);

  const Handler handler_;
  std::vector<size_t> order_;
  std::deque<FileBatch> batches_;
  std::vector<Place> places_;
  // The file behind each of the stream's messages. An entry is written before its message is sent.
  std::vector<size_t> file_at_;

  std::mutex stream_mutex_;  // Guards these two.
  size_t sent_ = 0;
  std::optional<Stream> stream_;
};

}  // namespace hashmesh::command
