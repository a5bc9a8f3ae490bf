// hashmeshd as a process: it reads its flags, serves, drains on SIGINT or SIGTERM, and exits if the device
// fails.
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "server/flags.h"

namespace hashmesh::server {
namespace {

using Seconds = std::chrono::duration<double>;

// Each connection and each region takes a descriptor, and the usual soft limit is 1,024.
void AllowManyFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Blocked before any thread starts, so that only `sigwait` sees them.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void Drain(Daemon& daemon, Seconds delay, Seconds timeout) {
  spdlog::info("stopping");
  daemon.Withdraw();
  std::this_thread::sleep_for(delay);
  // The calls get all but two margins: one to put things away, and one for the kernel to end the process.
  // Whatever was answered is on disk already, so the first can be cut short.
  const Seconds margin = std::min(Seconds(1), timeout / 4);
  std::thread([timeout, margin] {
    std::this_thread::sleep_for(timeout - margin);
    std::_Exit(EXIT_SUCCESS);
  }).detach();
  daemon.Shutdown(std::chrono::duration_cast<std::chrono::milliseconds>(timeout - 2 * margin));
}

int Serve(int argc, const char* const* argv) {
  Flags flags;
  if (const std::optional<int> status = ParseFlags(argc, argv, flags)) return *status;
  const sigset_t stop_signals = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes fails a call, as a full disk does.
  StartLogging(flags.log);
  AllowManyFiles();
  TuneProcessForGrpc();
  // Any thread may drive a stream. With a heap for each, a long stream would leave its tables' pages in them
  // all.
  // With only two, they contend under TLS.
  mallopt(M_ARENA_MAX, 4);

  // A CUDA error lasts until the process ends, so ending it is the way to recover.
  flags.daemon.engine.on_fault = [](const absl::Status& /*fault*/) { std::_Exit(EXIT_FAILURE); };
  const absl::StatusOr<std::unique_ptr<Daemon>> daemon = Daemon::Start(std::move(flags.daemon));
  if (!daemon.ok()) {
    spdlog::error("{}", std::string(daemon.status().message()));
    return EXIT_FAILURE;
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  Drain(**daemon, Seconds(flags.drain_delay_seconds), Seconds(flags.drain_timeout_seconds));
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace hashmesh::server

int main(int argc, char** argv) { return hashmesh::server::Serve(argc, argv); }
