// Many lines for standard output. One thread at a time composes them while the output's own thread writes
// those before, since the kernel takes longer over a line than composing it does. After a write fails, the
// rest is dropped.
#pragma once

#include <charconv>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "hex.h"

namespace hashmesh::command {

class Output {
 public:
  // A field is a few words, a number, or a digest, which is written in hex.
  template <class... Fields>
  void Add(const Fields&... fields) {
    static_assert(sizeof...(fields) * kHexDigestChars <= kSlackBytes);
    char* end = composing_.text.get() + composing_.size_bytes;
    ((end = Put(fields, end)), ...);
    composing_.size_bytes = end - composing_.text.get();
    if (composing_.size_bytes >= kPageBytes) Send().IgnoreError();
  }

  // Hands what was added to the writer. Returns the failure of an earlier write, if there was one.
  absl::Status Send();
  // The same, but it waits until all is written.
  absl::Status Flush();

 private:
  // Three pages stay in the CPU's cache.
  static constexpr size_t kPageBytes = size_t{256} << 10;
  // Room for what one Add puts past the end of a page. No field is longer than a digest.
  static constexpr size_t kSlackBytes = 1024;

  struct Page {
    std::unique_ptr<char[]> text = std::make_unique_for_overwrite<char[]>(kPageBytes + kSlackBytes);
    size_t size_bytes = 0;
  };

  static char* Put(std::string_view words, char* at) { return at + words.copy(at, kHexDigestChars); }
  static char* Put(uint64_t number, char* at) { return std::to_chars(at, at + kHexDigestChars, number).ptr; }
  static char* Put(const Digest& digest, char* at) { return PutHex(digest, at); }

  void Write(const std::stop_token& stop);

  Page composing_;

  std::mutex mutex_;  // Guards the next three.
  Page waiting_;
  bool writing_ = false;
  absl::Status failure_;
  std::condition_variable_any changed_;

  std::jthread writer_{[this](const std::stop_token& stop) { Write(stop); }};
};

}  // namespace hashmesh::command
