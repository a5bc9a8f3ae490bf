#include "output.h"

#include <utility>

#include "console.h"

namespace hashmesh::command {

absl::Status Output::Send() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.size_bytes == 0; });
  if (failure_.ok()) std::swap(composing_, waiting_);
  composing_.size_bytes = 0;
  changed_.notify_all();
  return failure_;
}

absl::Status Output::Flush() {
  Send().IgnoreError();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_.size_bytes == 0 && !writing_; });
  return failure_;
}

void Output::Write(const std::stop_token& stop) {
  Page page;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return waiting_.size_bytes != 0; })) {
    std::swap(page, waiting_);
    writing_ = true;
    changed_.notify_all();
    lock.unlock();
    const absl::Status written = Print({page.text.get(), std::exchange(page.size_bytes, 0)});
    lock.lock();
    writing_ = false;
    failure_.Update(written);
    if (!written.ok()) waiting_.size_bytes = 0;
    changed_.notify_all();
  }
}

}  // namespace hashmesh::command
