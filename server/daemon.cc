#include "server/daemon.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <spdlog/spdlog.h>

#include "common/status.h"
#include "device/check.h"
#include "server/address.h"
#include "server/callback_waker.h"
#include "server/catalog.h"
#include "server/health_service.h"
#include "server/http_server.h"
#include "server/index_service.h"
#include "server/metrics.h"
#include "server/region_server.h"
#include "server/replays.h"
#include "server/service.h"
#include "server/side_calls.h"
#include "server/unix_socket.h"

namespace hashmesh::server {
namespace {

constexpr std::chrono::milliseconds kQuietWait(1000);

absl::Status CannotListen(const char* flag, const std::string& address) {
  return absl::UnavailableError(absl::StrCat(flag, ": cannot listen on ", address, "; is the port taken?"));
}

absl::StatusOr<std::unique_ptr<device::Engine>> StartEngine(
    const DaemonOptions& daemon, std::function<void(const absl::Status&)> on_fault) {
  device::EngineOptions options = daemon.engine;
  options.on_fault = std::move(on_fault);
  options.max_streams = daemon.limits.streams;
  options.device = daemon.device.value_or(device::Device::kCuda);
  absl::StatusOr<std::unique_ptr<device::Engine>> engine = device::Engine::Create(options);
  std::string reason = daemon.device ? "as asked" : "because it is usable";
  if (!engine.ok() && !daemon.device) {
    reason = absl::StrCat("because cuda is not usable (", engine.status().message(), ")");
    options.device = device::Device::kCpu;
    engine = device::Engine::Create(options);
  }
  if (!engine.ok()) return Annotate("--device " + std::string(NameOf(options.device)), engine.status());
  spdlog::info("using {} ({}, {} nodes) {}", NameOf(options.device), (*engine)->device_name(),
               (*engine)->nodes(), reason);
  return engine;
}

}  // namespace

// Each part uses only those above it, but for the pages, which use those that have been published.
struct Daemon::Parts {
  explicit Parts(DaemonOptions given) : options(std::move(given)) {}

  ~Parts() { http.reset(); }

  DaemonOptions options;
  std::atomic<bool> started = false;  // Publishes `metrics`.
  std::atomic<bool> withdrawn = false;
  std::atomic<bool> failed = false;
  OpenCalls calls{options.limits};
  std::unique_ptr<Access> access;
  std::unique_ptr<HealthService> health;
  std::unique_ptr<HttpServer> http;
  std::unique_ptr<device::Engine> engine;
  std::unique_ptr<Catalog> catalog;
  Replays replays;
  std::unique_ptr<Regions> regions;
  std::unique_ptr<RegionServer> region_server;
  std::unique_ptr<Metrics> metrics;
  std::unique_ptr<HashService> service;
  std::unique_ptr<IndexService> index_service;
  std::unique_ptr<grpc::Server> server;
  CallbackWaker waker;
  std::optional<device::Ticker> clock;
  std::optional<device::Ticker> self_tester;

  void Withdraw() {
    withdrawn = true;
    health->Withdraw();
  }

  void Fail(const absl::Status& fault) {
    failed = true;
    Withdraw();
    spdlog::critical("the device has failed: {}", std::string(fault.message()));
    calls.Fail();
    calls.AwaitQuiet(kQuietWait);
    device::Check(options.engine.on_fault != nullptr, "the device works");
    options.engine.on_fault(fault);
  }

  [[nodiscard]] Page PageAt(std::string_view path) const {
    const bool ready = started && !withdrawn;
    const Page unavailable{503, failed ? "the device has failed\n" : withdrawn ? "stopping\n" : "starting\n"};
    if (path == "/livez") return failed ? unavailable : Page{.text = "ok\n"};
    if (path == "/readyz") return ready ? Page{.text = "ok\n"} : unavailable;
    if (path != "/metrics") return {404, "there are /metrics, /livez and /readyz\n"};
    return started ? Page{200, metrics->Export(ready), "text/plain; version=0.0.4; charset=utf-8"}
                   : unavailable;
  }

  absl::Status StartAccess() {
    for (const std::string& address : options.listen) {
      if (!IsUnixAddress(address)) HASHMESH_TRY(CheckHostAndPort("--listen", address));
    }
    HASHMESH_ASSIGN_OR_RETURN(access, Access::Open(options.access, options.listen));
    health = std::make_unique<HealthService>(*access, options.limits);
    return absl::OkStatus();
  }

  absl::Status StartHttp() {
    HASHMESH_TRY(CheckHostAndPort("--metrics-listen", options.metrics_listen));
    http = HttpServer::Start(options.metrics_listen, [this](std::string_view path) { return PageAt(path); });
    if (http == nullptr) return CannotListen("--metrics-listen", options.metrics_listen);
    options.metrics_listen = WithPort(options.metrics_listen, http->port());
    return absl::OkStatus();
  }

  absl::Status StartDevice() {
    HASHMESH_ASSIGN_OR_RETURN(engine, StartEngine(options, std::bind_front(&Parts::Fail, this)));
    HASHMESH_TRY(engine->RunSelfTest());
    HASHMESH_ASSIGN_OR_RETURN(catalog, Catalog::Open(*engine, options.data, options.limits));
    return absl::OkStatus();
  }

  absl::Status StartServices() {
    const Limits& limits = options.limits;
    regions = std::make_unique<Regions>(*engine, limits);
    const std::string instance = RandomId();
    if (limits.region_bytes != 0) {
      HASHMESH_ASSIGN_OR_RETURN(region_server,
                                RegionServer::Start(options.region_socket, instance, *regions, limits));
    }
    metrics = std::make_unique<Metrics>(*engine, *regions, *catalog);
    const CallContext context{*engine, *regions, *catalog, replays, *metrics, limits, *access, calls};
    service = std::make_unique<HashService>(context, region_server != nullptr ? region_server->path() : "",
                                            instance);
    index_service = std::make_unique<IndexService>(context);
    return absl::OkStatus();
  }

  absl::Status StartGrpc() {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    ConfigureTransport(builder, options.window_bytes, options.limits.request_bytes);
    BoundTransport(builder, options.limits.transport_bytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                               static_cast<int>(CallsPerConnection(options.limits)));
    builder.RegisterService(service.get()).RegisterService(index_service.get()).RegisterService(health.get());
    const auto count_refusal = [this](Method method) {
      metrics->CountCall(method, absl::StatusCode::kUnauthenticated);
    };
    std::vector<int> ports(options.listen.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      const std::string& address = options.listen[i];
      // gRPC would take a Unix socket away from whoever is listening on it.
      if (IsUnixAddress(address)) HASHMESH_TRY(ClaimSocketPath(address.substr(kUnixScheme.size())));
      builder.AddListeningPort(address, access->CredentialsFor(address, count_refusal), &ports[i]);
    }
    server = builder.BuildAndStart();
    if (server == nullptr) {
      const size_t bad = std::min<size_t>(std::ranges::find(ports, 0) - ports.begin(), ports.size() - 1);
      return CannotListen("--listen", options.listen[bad]);
    }
    for (size_t i = 0; i < ports.size(); ++i) options.listen[i] = WithPort(options.listen[i], ports[i]);
    return absl::OkStatus();
  }

  void StartTickers() {
    clock.emplace(std::chrono::seconds(1), [this] {
      calls.CountSecond();
      health->CountSecond();
    });
    self_tester.emplace(std::chrono::milliseconds(std::llround(options.self_test_seconds * 1000)), [this] {
      if (const absl::Status status = engine->RunSelfTest(); !status.ok()) Fail(status);
    });
  }
};

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(DaemonOptions options) {
  auto parts = std::make_unique<Parts>(std::move(options));
  HASHMESH_TRY(parts->StartAccess());
  // Indexes may take long to load, and all that while the daemon is alive and not ready.
  HASHMESH_TRY(parts->StartHttp());
  HASHMESH_TRY(parts->StartDevice());
  HASHMESH_TRY(parts->StartServices());
  HASHMESH_TRY(parts->StartGrpc());
  parts->StartTickers();
  parts->started = true;

  if (parts->region_server != nullptr) spdlog::info("shared memory through {}", parts->region_server->path());
  spdlog::info("metrics on {}", parts->options.metrics_listen);
  for (const std::string& address : parts->options.listen) spdlog::info("listening on {}", address);
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() { Shutdown({}); }

void Daemon::Withdraw() { parts_->Withdraw(); }

void Daemon::Shutdown(std::chrono::milliseconds grace) {
  const auto start = std::chrono::system_clock::now();
  parts_->Withdraw();
  parts_->health->Close();
  const bool had_calls = !parts_->calls.empty();
  parts_->calls.Drain();
  // From its own shutdown on, gRPC cancels a call that is just arriving, and closes a connection as soon as
  // the last answer is in the socket. So the calls get a chance to end before that.
  parts_->calls.AwaitQuiet(std::min(kQuietWait, grace / 2));
  // gRPC waits for each client to say that it has read everything, and an idle one may not for a while.
  parts_->server->Shutdown(start +
                           (had_calls || !parts_->calls.empty() ? grace : std::min(grace, kQuietWait)));
}

const std::vector<std::string>& Daemon::addresses() const { return parts_->options.listen; }
const std::string& Daemon::metrics_address() const { return parts_->options.metrics_listen; }
const device::Engine& Daemon::engine() const { return *parts_->engine; }

}  // namespace hashmesh::server
