// A running daemon: the engine, and the gRPC, metrics and region servers in front of it.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/engine.h"
#include "server/access_options.h"
#include "server/data_options.h"
#include "server/limits.h"
#include "server/transport.h"

namespace hashmesh::server {

struct DaemonOptions {
  // Each is host:port or unix:PATH. Port 0 picks a free one.
  std::vector<std::string> listen = {"127.0.0.1:7464"};
  std::string metrics_listen = "127.0.0.1:9464";
  // Empty picks a path in the temporary folder.
  std::string region_socket;
  // With none, the GPU if there is a usable one.
  std::optional<device::Device> device;
  // Its device and max_streams come from the other options. Its `on_fault` is called once the daemon has
  // logged the fault and failed its calls, and must end the process.
  device::EngineOptions engine;
  double self_test_seconds = 60;
  uint32_t window_bytes = kDefaultWindowBytes;
  Limits limits;
  DataOptions data;
  AccessOptions access;
};

class Daemon {
 public:
  // Fails, with the reason, if the device is not usable or fails its self-test, an address cannot be had or
  // would be open to strangers, or a file or an index cannot be loaded.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(DaemonOptions options);
  // Cancels the calls that are open.
  ~Daemon();

  // Reports not ready from now on, and goes on serving.
  void Withdraw();
  // Also refuses new calls and reads no more. The open calls get `grace` to have their answers read, and
  // those that are unfinished end with UNAVAILABLE.
  void Shutdown(std::chrono::milliseconds grace);

  // With the ports that were picked.
  [[nodiscard]] const std::vector<std::string>& addresses() const;
  [[nodiscard]] const std::string& metrics_address() const;
  [[nodiscard]] const device::Engine& engine() const;

 private:
  struct Parts;

  explicit Daemon(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace hashmesh::server
