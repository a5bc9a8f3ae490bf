#include "progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "absl/strings/str_format.h"

namespace hashmesh::command {
namespace {

constexpr int kBarColumns = 30;
constexpr std::chrono::milliseconds kDrawInterval{100};

// Leaves the cursor at the start of the line, so that a message from elsewhere writes over the bar.
void Draw(const std::string& line) { std::fprintf(stderr, "%s\x1b[K\r", line.c_str()); }

}  // namespace

bool ProgressBar::Wanted() { return isatty(STDERR_FILENO) == 1 && isatty(STDOUT_FILENO) == 0; }

ProgressBar::~ProgressBar() { Draw(""); }

void ProgressBar::Advance(uint64_t size_bytes) {
  done_bytes_ += size_bytes;
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kDrawInterval;

  std::string line;
  if (total_bytes_ != 0) {
    const double share = std::min(1.0, static_cast<double>(done_bytes_) / static_cast<double>(total_bytes_));
    const std::string filled(static_cast<size_t>(share * kBarColumns), '=');
    line = absl::StrFormat("[%-*s] %3.0f%%  ", kBarColumns, filled, share * 100);
  }
  const double done_mb = static_cast<double>(done_bytes_) / 1e6;
  const std::chrono::duration<double> elapsed = now - start_;
  absl::StrAppendFormat(&line, "%.1f MB", done_mb);
  if (elapsed >= kDrawInterval) absl::StrAppendFormat(&line, "  %.0f MB/s", done_mb / elapsed.count());
  Draw(line);
}

}  // namespace hashmesh::command
