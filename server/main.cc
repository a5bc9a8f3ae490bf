// hashmeshd: reads its flags, serves, and stops on SIGINT or SIGTERM.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "server/daemon.h"
#include "server/store/data_dir.h"

namespace hashmesh::server {
namespace {

constexpr std::chrono::seconds kShutdownGrace(5);

void AddFlags(CLI::App& app, DaemonOptions& options) {
  const CLI::AsSizeValue size(/*kb_is_1000=*/false);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", HASHMESH_VERSION);
  app.add_option("--listen", options.listen, "Where to serve gRPC: host:port or unix:PATH; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--metrics-listen", options.metrics_listen, "Where to serve /metrics: host:port");
  app.add_option_function<std::string>(
         "--device",
         [&options](const std::string& name) {
           if (name != "auto") options.device = name == "cuda" ? device::Device::kCuda : device::Device::kCpu;
         },
         "What to hash on; auto takes the GPU if there is a usable one")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}))
      ->default_str("auto");
  app.add_option("--cpu-nodes", options.engine.cpu_nodes, "Threads of the CPU mesh; 0 is one for each core")
      ->check(CLI::Range(0, 1024));
  app.add_option("--arena-bytes", options.engine.arena_bytes, "Pinned memory for inboxes and sinks")
      ->transform(size);
  app.add_option("--device-bytes", options.engine.device_bytes,
                 "The device's memory for indexes and held groups; 0 is a quarter of it, up to 16 GiB")
      ->transform(size);
  options.data = {.dir = store::DataDir::DefaultPath(), .on_demand = true};
  app.add_option_function<std::string>(
         "--data-dir",
         [&options](const std::string& dir) {
           options.data.dir = dir;
           options.data.on_demand = false;
         },
         "Where durable indexes are kept")
      ->default_str(options.data.dir);
  app.add_option("--min-garbage-bytes", options.data.min_garbage_bytes,
                 "An index is compacted once its garbage outweighs both this and its live entries")
      ->transform(size);
  app.add_option("--window-bytes", options.window_bytes,
                 "Each stream's HTTP/2 window; raise it for distant clients")
      ->transform(size)
      ->check(CLI::Range(1 << 16, 1 << 30));
  app.add_option("--region-socket", options.region_socket,
                 "Where local clients get shared memory; by default, in a new temporary folder");
  Limits& limits = options.limits;
  app.add_option("--max-request-bytes", limits.request_bytes, "The size of one request")
      ->transform(size)
      ->check(CLI::Range(1 << 16, 1 << 30));
  app.add_option("--max-batch-messages", limits.batch_messages,
                 "Messages or keys in one request, and likewise its group ends and proved positions")
      ->check(CLI::Range(1, 1 << 30));
  app.add_option("--max-streams", limits.streams, "Calls that are open at once")
      ->check(CLI::Range(1U, device::kMostStreams));
  app.add_option("--max-region-bytes", limits.region_bytes,
                 "The size of all regions together; 0 turns shared memory off")
      ->transform(size);
  app.add_option("--max-regions", limits.regions, "Regions that exist at once")
      ->check(CLI::Range(1, 1 << 16));
  app.add_option("--max-indexes", limits.indexes, "Indexes that exist at once")
      ->check(CLI::Range(1U, kMostIndexes));
  app.add_option_function<std::string>(
         "--log-level", [](const std::string& level) { spdlog::set_level(spdlog::level::from_str(level)); },
         "The least severe messages to log")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}))
      ->default_str("info");
}

// Each connection and each region takes a descriptor, and the usual soft limit is 1,024.
void AllowManyFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

int Serve(DaemonOptions options) {
  // Blocked before any thread starts, so that only `sigwait` sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes fails a call, as a full disk does.
  AllowManyFiles();
  TuneProcessForGrpc();

  // A CUDA error lasts until the process ends, so ending it is the way to recover.
  options.engine.on_fault = [](const absl::Status& fault) {
    spdlog::critical("{}", std::string(fault.message()));
    std::_Exit(EXIT_FAILURE);
  };
  const absl::StatusOr<std::unique_ptr<Daemon>> daemon = Daemon::Start(std::move(options));
  if (!daemon.ok()) {
    spdlog::error("{}", std::string(daemon.status().message()));
    return EXIT_FAILURE;
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  (*daemon)->Shutdown(kShutdownGrace);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace hashmesh::server

int main(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("hashmeshd"));
  CLI::App app("Hashes streams of messages on a GPU, or on the CPU.", "hashmeshd");
  hashmesh::server::DaemonOptions options;
  hashmesh::server::AddFlags(app, options);
  CLI11_PARSE(app, argc, argv);
  return hashmesh::server::Serve(std::move(options));
}
