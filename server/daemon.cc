#include "server/daemon.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <prometheus/exposer.h>
#include <spdlog/spdlog.h>

#include "health.pb.h"
#include "server/index_service.h"
#include "server/region_server.h"
#include "server/service.h"
#include "server/status.h"
#include "server/unix_socket.h"

namespace hashmesh::server {
namespace {

absl::StatusOr<std::unique_ptr<device::Engine>> StartEngine(const DaemonOptions& daemon) {
  device::EngineOptions options = daemon.engine;
  options.max_streams = daemon.limits.streams;
  options.device = daemon.device.value_or(device::Device::kCuda);
  absl::StatusOr<std::unique_ptr<device::Engine>> engine = device::Engine::Create(options);
  std::string reason = daemon.device ? "as asked" : "because it is usable";
  if (!engine.ok() && !daemon.device) {
    reason = absl::StrCat("because cuda is not usable (", engine.status().message(), ")");
    options.device = device::Device::kCpu;
    engine = device::Engine::Create(options);
  }
  if (!engine.ok()) {
    return absl::Status(engine.status().code(), absl::StrCat("--device ", std::string(NameOf(options.device)),
                                                             ": ", engine.status().message()));
  }
  spdlog::info("using {} ({}, {} nodes) {}", NameOf(options.device), (*engine)->device_name(),
               (*engine)->nodes(), reason);
  return engine;
}

absl::Status CheckHostAndPort(const char* flag, const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon != std::string::npos && colon != 0 && absl::SimpleAtoi(address.substr(colon + 1), &port) &&
      port <= UINT16_MAX) {
    return absl::OkStatus();
  }
  return Invalid(flag, ": '", address, "' is not host:port");
}

std::string WithPort(const std::string& address, int port) {
  return absl::StartsWith(address, "unix:") ? address
                                            : absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace

// Each part uses only those above it.
struct Daemon::Parts {
  DaemonOptions options;
  std::unique_ptr<device::Engine> engine;
  std::unique_ptr<Catalog> catalog;
  Replays replays;
  std::unique_ptr<Regions> regions;
  std::unique_ptr<RegionServer> region_server;
  std::shared_ptr<Metrics> metrics;
  std::unique_ptr<prometheus::Exposer> exposer;
  std::unique_ptr<HashService> service;
  std::unique_ptr<IndexService> index_service;
  std::unique_ptr<grpc::Server> server;

  absl::Status StartMetrics() {
    HASHMESH_TRY(CheckHostAndPort("--metrics-listen", options.metrics_listen));
    metrics = std::make_shared<Metrics>(*engine, *regions, *catalog);
    try {
      exposer = std::make_unique<prometheus::Exposer>(options.metrics_listen);
    } catch (const std::exception&) {
      return absl::UnavailableError("--metrics-listen: cannot listen on " + options.metrics_listen +
                                    "; is the port taken?");
    }
    exposer->RegisterCollectable(metrics);
    options.metrics_listen = WithPort(options.metrics_listen, exposer->GetListeningPorts().front());
    return absl::OkStatus();
  }

  absl::Status StartGrpc() {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    // Reflection can describe the health service only if its descriptors are in the program.
    grpc::health::v1::HealthCheckRequest::descriptor();
    grpc::ServerBuilder builder;
    ConfigureTransport(builder, options.window_bytes, options.limits.request_bytes);
    builder.RegisterService(service.get());
    builder.RegisterService(index_service.get());
    std::vector<int> ports(options.listen.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      absl::string_view path = options.listen[i];
      // gRPC would take a Unix socket away from whoever is listening on it.
      HASHMESH_TRY(absl::ConsumePrefix(&path, "unix:") ? ClaimSocketPath(std::string(path))
                                                       : CheckHostAndPort("--listen", options.listen[i]));
      builder.AddListeningPort(options.listen[i], grpc::InsecureServerCredentials(), &ports[i]);
    }
    server = builder.BuildAndStart();
    if (server == nullptr) {
      const size_t failed = std::min<size_t>(std::ranges::find(ports, 0) - ports.begin(), ports.size() - 1);
      return absl::UnavailableError("--listen: cannot listen on " + options.listen[failed] +
                                    "; is the port taken?");
    }
    for (const char* name : {v1::HashService::service_full_name(), v1::IndexService::service_full_name()})
      server->GetHealthCheckService()->SetServingStatus(name, true);
    for (size_t i = 0; i < ports.size(); ++i) options.listen[i] = WithPort(options.listen[i], ports[i]);
    return absl::OkStatus();
  }
};

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(DaemonOptions options) {
  auto parts = std::make_unique<Parts>();
  parts->options = std::move(options);
  const Limits& limits = parts->options.limits;
  absl::StatusOr<std::unique_ptr<device::Engine>> engine = StartEngine(parts->options);
  HASHMESH_TRY(engine);
  parts->engine = *std::move(engine);
  auto catalog = Catalog::Open(*parts->engine, parts->options.data, limits);
  HASHMESH_TRY(catalog);
  parts->catalog = *std::move(catalog);
  parts->regions = std::make_unique<Regions>(*parts->engine, limits);

  const std::string instance = RandomId();
  std::string region_socket;
  if (limits.region_bytes != 0) {
    auto region_server = RegionServer::Start(parts->options.region_socket, instance, *parts->regions, limits);
    HASHMESH_TRY(region_server);
    parts->region_server = *std::move(region_server);
    region_socket = parts->region_server->path();
  }
  HASHMESH_TRY(parts->StartMetrics());
  const CallContext context{*parts->engine, *parts->regions, *parts->catalog,
                            parts->replays, *parts->metrics, limits};
  parts->service = std::make_unique<HashService>(context, region_socket, instance);
  parts->index_service = std::make_unique<IndexService>(context);
  HASHMESH_TRY(parts->StartGrpc());

  if (!region_socket.empty()) spdlog::info("shared memory through {}", region_socket);
  spdlog::info("metrics on {}", parts->options.metrics_listen);
  for (const std::string& address : parts->options.listen) spdlog::info("listening on {}", address);
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() {
  Shutdown({});
  // The HTTP server takes up to two seconds to notice that it should stop, and nothing needs to wait for
  // that.
  parts_->exposer->RemoveCollectable(parts_->metrics);
  std::thread([exposer = std::move(parts_->exposer)] {}).detach();
}

void Daemon::Shutdown(std::chrono::milliseconds grace) {
  parts_->server->GetHealthCheckService()->Shutdown();
  parts_->server->Shutdown(std::chrono::system_clock::now() + grace);
}

const std::vector<std::string>& Daemon::addresses() const { return parts_->options.listen; }
const std::string& Daemon::metrics_address() const { return parts_->options.metrics_listen; }
const device::Engine& Daemon::engine() const { return *parts_->engine; }

}  // namespace hashmesh::server
