#include "server/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <CLI/CLI.hpp>

#include "server/store/data_dir.h"

namespace hashmesh::server {
namespace {

constexpr double kLongestSeconds = 86'400;

template <class Number>
CLI::Option* AddSize(CLI::App& app, const char* flag, Number& bytes, const char* help) {
  return app.add_option(flag, bytes, help)->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
}

void AddListeners(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Listeners");
  app.add_option("--listen", options.listen, "Where to serve gRPC: host:port or unix:PATH; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--metrics-listen", options.metrics_listen,
                 "Where to serve /metrics, /livez and /readyz: host:port");
  app.add_option("--region-socket", options.region_socket,
                 "Where local clients get shared memory; by default, in a new temporary folder");
  AddSize(app, "--window-bytes", options.window_bytes,
          "Each stream's HTTP/2 window; raise it for distant clients")
      ->check(CLI::Range(1 << 16, 1 << 30));
}

void AddAccess(CLI::App& app, AccessOptions& options) {
  app.option_defaults()->group("Access (each file is reloaded when it changes)");
  // A shell's variable that is not set must not open the daemon up.
  const auto named = [](const std::string& path) { return std::string(path.empty() ? "name a file" : ""); };
  app.add_option("--tls-cert", options.tls_cert, "The daemon's certificate and then its chain, as PEM")
      ->check(named);
  app.add_option("--tls-key", options.tls_key, "Its private key, as PEM")->check(named);
  app.add_option("--tls-client-ca", options.tls_client_ca,
                 "Take only clients that these PEM certificates vouch for")
      ->check(named);
  app.add_option("--token-file", options.token_file,
                 "Take only calls with one of these bearer tokens, one a line")
      ->check(named);
  app.add_flag("--insecure", options.insecure, "Allow a --listen beyond loopback that is open to strangers");
}

void AddDevice(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Device and data");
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
  options.engine.arena_bytes = ShareOfMemory(8, options.engine.arena_bytes);
  AddSize(app, "--arena-bytes", options.engine.arena_bytes, "Pinned memory for inboxes and sinks");
  AddSize(app, "--device-bytes", options.engine.device_bytes,
          "The device's memory for indexes and held groups; 0 is a quarter of it, up to 16 GiB");
  options.data = {.dir = store::DataDir::DefaultPath(), .on_demand = true};
  app.add_option_function<std::string>(
         "--data-dir",
         [&options](const std::string& dir) {
           options.data.dir = dir;
           options.data.on_demand = false;
         },
         "Where durable indexes are kept")
      ->default_str(options.data.dir);
  AddSize(app, "--min-garbage-bytes", options.data.min_garbage_bytes,
          "An index is compacted once its garbage outweighs both this and its live entries");
}

void AddLimits(CLI::App& app, Limits& limits) {
  app.option_defaults()->group("Limits");
  AddSize(app, "--max-request-bytes", limits.request_bytes, "The size of one request, uncompressed")
      ->check(CLI::Range(1 << 16, 1 << 30));
  app.add_option("--max-batch-messages", limits.batch_messages,
                 "Messages or keys in one request, and likewise its links, group ends and proved positions")
      ->check(CLI::Range(1, 1 << 30));
  app.add_option("--max-streams", limits.streams, "Calls that are open at once")
      ->check(CLI::Range(1U, device::kMostStreams));
  app.add_option("--max-call-hashes", limits.call_hashes,
                 "How many times one call may have an algorithm applied")
      ->check(CLI::Range(int64_t{1}, INT64_MAX));
  app.add_option("--max-stall-seconds", limits.stall_seconds, "How long a call may leave a response unread")
      ->check(CLI::Range(1, INT32_MAX));
  app.add_option("--max-idle-seconds", limits.idle_seconds,
                 "How long a call that is owed no answer may send nothing")
      ->check(CLI::Range(1, INT32_MAX));
  AddSize(app, "--max-queued-bytes", limits.queued_bytes,
          "All the requests over 2 MiB that await their answers");
  AddSize(app, "--max-transport-bytes", limits.transport_bytes,
          "All that gRPC has received and not handed over")
      ->check(CLI::Range(int64_t{16} << 20, INT64_MAX));
  AddSize(app, "--max-region-bytes", limits.region_bytes,
          "The size of all regions together; 0 turns shared memory off");
  app.add_option("--max-regions", limits.regions, "Regions that exist at once")
      ->check(CLI::Range(1, 1 << 16));
  app.add_option("--max-indexes", limits.indexes, "Indexes that exist at once; 0 turns them off")
      ->check(CLI::Range(0U, kMostIndexes));
}

void AddProcess(CLI::App& app, Flags& flags) {
  app.option_defaults()->group("Process");
  app.add_option("--drain-delay", flags.drain_delay_seconds,
                 "Seconds to go on serving after SIGTERM, while not ready")
      ->check(CLI::Range(0.0, kLongestSeconds));
  app.add_option("--drain-timeout", flags.drain_timeout_seconds,
                 "Seconds after that within which the daemon exits")
      ->check(CLI::Range(0.0, kLongestSeconds));
  app.add_option("--self-test-period", flags.daemon.self_test_seconds,
                 "Seconds between self-tests of the device")
      ->check(CLI::Range(0.01, kLongestSeconds));
  app.add_option("--log-level", flags.log.level, "The least severe messages to log")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  app.add_option("--log-format", flags.log.format, "How to write them")
      ->check(CLI::IsMember({"text", "json"}));
}

// Not CLI11's own way, since some of its versions ignore a variable whose value is bad.
void ReadVariable(CLI::Option& option) {
  const std::string name =
      "HASHMESHD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(option.get_lnames().front(), {{"-", "_"}}));
  const char* value = std::getenv(name.c_str());
  if (option.count() != 0 || value == nullptr || *value == '\0') return;
  try {
    if (option.get_name() == "--listen") {
      for (const absl::string_view address : absl::StrSplit(value, ','))
        option.add_result(std::string(absl::StripAsciiWhitespace(address)));
    } else {
      option.add_result(value);
    }
    option.run_callback();
  } catch (const CLI::ParseError& error) {
    throw CLI::ValidationError(name, error.what());
  }
}

}  // namespace

std::optional<int> ParseFlags(int argc, const char* const* argv, Flags& flags) {
  CLI::App app("Hashes streams of messages on a GPU, or on the CPU.", "hashmeshd");
  app.footer("Each flag has an environment variable: HASHMESHD_TLS_CERT for --tls-cert, and so on.");
  const CLI::Option* version = app.set_version_flag("--version", HASHMESH_VERSION);
  app.option_defaults()->always_capture_default();
  AddListeners(app, flags.daemon);
  AddAccess(app, flags.daemon.access);
  AddDevice(app, flags.daemon);
  AddLimits(app, flags.daemon.limits);
  AddProcess(app, flags);
  try {
    app.parse(argc, argv);
    for (CLI::Option* option : app.get_options()) {
      if (option != version && option != app.get_help_ptr()) ReadVariable(*option);
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return std::nullopt;
}

}  // namespace hashmesh::server
