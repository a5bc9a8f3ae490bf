#include "bench/harness/isolation.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <mutex>

namespace hashmesh::bench {
namespace {

// Set only in a job's process.
const MemoryFile* answer = nullptr;
const MemoryFile* job_log = nullptr;
unsigned deadline_seconds = 0;

[[noreturn]] void Exit(int code, std::string_view text) {
  static std::mutex first_caller;
  first_caller.lock();
  const int fd = answer != nullptr ? answer->fd() : STDERR_FILENO;
  _exit(write(fd, text.data(), text.size()) == std::ssize(text) ? code : EXIT_FAILURE);
}

std::string WhyItFailed(int wait_status, const MemoryFile& text) {
  if (!WIFSIGNALED(wait_status)) return text.Read();
  if (WTERMSIG(wait_status) == SIGALRM) return "no progress within --deadline";
  return absl::StrCat("ended by a signal: ", strsignal(WTERMSIG(wait_status)));
}

}  // namespace

absl::StatusOr<std::string> RunIsolated(std::chrono::seconds progress_deadline,
                                        absl::FunctionRef<std::string()> job) {
  // These stay blocked in the caller, so that an interrupt waits here and never cuts its clean-up short.
  sigset_t awaited;
  sigemptyset(&awaited);
  for (int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  // Orphans come to this process, so it can wait until a daemon has let go of the GPU.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const MemoryFile text;
  const MemoryFile log;
  const pid_t pid = MustCall(fork(), "fork");
  setpgid(pid, pid);  // Both sides make the group, as either may run first.
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_UNBLOCK, &awaited, nullptr);
    answer = &text;
    job_log = &log;
    deadline_seconds = progress_deadline.count();
    NoteProgress();
    try {
      Exit(EXIT_SUCCESS, job());
    } catch (const std::exception& error) {
      Fail(error.what());
    }
  }

  int wait_status = 0;
  int signal = SIGCHLD;
  while (signal == SIGCHLD && waitpid(pid, &wait_status, WNOHANG) == 0) sigwait(&awaited, &signal);
  kill(-pid, SIGKILL);
  while (waitpid(-pid, nullptr, 0) > 0) {
  }
  if (signal != SIGCHLD) return absl::CancelledError("interrupted");
  if (wait_status == 0) return text.Read();
  const std::string why = WhyItFailed(wait_status, text) + "\n" + log.Read();
  return absl::InternalError(absl::StripTrailingAsciiWhitespace(why));
}

const MemoryFile& JobLog() { return *job_log; }

void NoteProgress() { alarm(deadline_seconds); }

void Fail(std::string_view why) { Exit(EXIT_FAILURE, why); }

}  // namespace hashmesh::bench
