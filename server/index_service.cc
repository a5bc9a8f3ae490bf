#include "server/index_service.h"

#include "server/catalog.h"
#include "server/encoding.h"
#include "server/metrics.h"
#include "server/side_calls.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

void Describe(const IndexReport& report, v1::IndexInfo& info) {
  info.set_name(report.name);
  info.set_ephemeral(!report.store);
  info.set_keys_only(report.keys_only);
  info.set_keys(report.table.keys);
  info.set_memory_bytes(report.table.memory_bytes);
  info.set_lookups(report.table.lookups);
  info.set_hits(report.table.hits);
  if (!report.store) return;
  info.set_disk_bytes(report.store->disk_bytes);
  info.set_failure(std::string(report.store->log.status.message()));
}

// Enough of a name for the catalog to refuse one that is too long, so that a change that waits holds little.
std::string Clipped(const std::string& name) { return name.substr(0, kMaxIndexNameBytes + 1); }

}  // namespace

// A call that manages indexes.
class IndexService::Errand : public StreamReactor, public Rpc, public std::enable_shared_from_this<Errand> {
 public:
  // Leads to one call of `Answer`, unless it fails.
  using Work = std::function<absl::Status(grpc::ByteBuffer& request, Errand& errand)>;

  Errand(IndexService& service, Method method, grpc::CallbackServerContext& rpc, Work work)
      : Rpc(service.context_, method, rpc), service_(service), work_(std::move(work)) {}

  StreamReactor* Start() {
    absl::Status status = Open(shared_from_this());
    if (++service_.errands_ > kMostSideCalls && status.ok())
      status = Exhausted("at most ", kMostSideCalls, " calls that manage indexes may be open");
    status.ok() ? StartRead(&request_) : Refuse(status);
    return this;
  }

  void Answer(const absl::Status& status, const grpc::Slice& response = {}) {
    context_.metrics.CountCall(method_, status.code());
    answered_ = true;
    if (!status.ok()) return Finish(ToGrpc(status));
    grpc::ByteBuffer(&response, 1).Swap(&response_);
    StartWriteAndFinish(&response_, {}, grpc::Status::OK);
  }

  // Answers with what `change` returns, when its turn has come.
  void Queue(std::function<absl::Status()> change) {
    service_.changes_.Add(
        [self = shared_from_this(), change = std::move(change)] { self->Answer(change()); });
  }

 private:
  // Does nothing once the request is there.
  void Refuse(const absl::Status& status) {
    if (!taken_.exchange(true)) Answer(status);
  }

  void OnReadDone(bool ok) override {
    grpc::ByteBuffer request;
    request.Swap(&request_);
    if (taken_.exchange(true)) return;
    const absl::Status status = ok ? work_(request, *this) : absl::CancelledError("no request came");
    if (!status.ok()) Answer(status);
  }

  void OnSecond() override {
    if (const absl::Status status = CheckSilence(++seconds_open_, context_.limits); !status.ok())
      Refuse(status);
    if (answered_ && ++seconds_unread_ > context_.limits.stall_seconds) HangUp();
  }

  void OnDrain() override { Refuse(Draining()); }
  void OnFault() override { Refuse(DeviceFailed()); }

  void OnDone() override {
    --service_.errands_;
    Close();
  }

  IndexService& service_;
  const Work work_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::atomic<bool> taken_ = false;  // Whoever sets it answers.
  std::atomic<bool> answered_ = false;
  uint32_t seconds_open_ = 0;
  uint32_t seconds_unread_ = 0;
};

template <class Request, class Work>
void IndexService::Serve(Method method, Work work) {
  const auto parse_and_work = [this, work](grpc::ByteBuffer& bytes, Errand& errand) {
    Request request;
    absl::Status status = ParseRequest(bytes, context_.limits, request);
    if (status.ok()) work(request, errand);
    return status;
  };
  const google::protobuf::ServiceDescriptor& service =
      *Request::descriptor()->file()->FindServiceByName("IndexService");
  const int index = service.FindMethodByName(kMethodNames[static_cast<int>(method)])->index();
  // As a stream, the call shows from its headers on.
  MarkMethodStreamed(index, nullptr);
  MarkMethodRawCallback(index,
                        new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
                            [this, method, parse_and_work](grpc::CallbackServerContext* rpc) {
                              return std::make_shared<Errand>(*this, method, *rpc, parse_and_work)->Start();
                            }));
}

IndexService::IndexService(const CallContext& context) : context_(context) {
  Catalog& catalog = context.catalog;
  Serve<v1::CreateIndexRequest>(Method::kCreateIndex, [&catalog](const auto& request, Errand& errand) {
    errand.Queue(std::bind_front(&Catalog::Create, &catalog, Clipped(request.name()), request.ephemeral(),
                                 request.keys_only()));
  });
  Serve<v1::ListIndexesRequest>(Method::kListIndexes, [&catalog](const auto& /*request*/, Errand& errand) {
    v1::ListIndexesResponse response;
    for (const IndexReport& report : catalog.List()) Describe(report, *response.add_indexes());
    errand.Answer(absl::OkStatus(), ToSlice(response));
  });
  Serve<v1::DropIndexRequest>(Method::kDropIndex, [&catalog](const auto& request, Errand& errand) {
    errand.Queue(std::bind_front(&Catalog::Drop, &catalog, Clipped(request.name())));
  });
}

grpc::ServerUnaryReactor* IndexService::Apply(grpc::CallbackServerContext* call,
                                              const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
  return StartUnaryCall(context_, Method::kApply, *call, *request, *response);
}

StreamReactor* IndexService::ApplyStream(grpc::CallbackServerContext* call) {
  return StartStreamCall(context_, Method::kApplyStream, *call);
}

}  // namespace hashmesh::server
