#include "server/index_service.h"

#include "server/field_checker.h"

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

}  // namespace

grpc::Status IndexService::CreateIndex(grpc::ServerContext* /*call*/, const v1::CreateIndexRequest* request,
                                       v1::CreateIndexResponse* /*response*/) {
  return Serve(Method::kCreateIndex, *request, [&] {
    return context_.catalog.Create(request->name(), request->ephemeral(), request->keys_only());
  });
}

grpc::Status IndexService::ListIndexes(grpc::ServerContext* /*call*/, const v1::ListIndexesRequest* request,
                                       v1::ListIndexesResponse* response) {
  return Serve(Method::kListIndexes, *request, [&] {
    for (const IndexReport& report : context_.catalog.List()) Describe(report, *response->add_indexes());
    return absl::OkStatus();
  });
}

grpc::Status IndexService::DropIndex(grpc::ServerContext* /*call*/, const v1::DropIndexRequest* request,
                                     v1::DropIndexResponse* /*response*/) {
  return Serve(Method::kDropIndex, *request, [&] { return context_.catalog.Drop(request->name()); });
}

grpc::ServerUnaryReactor* IndexService::Apply(grpc::CallbackServerContext* /*call*/,
                                              const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
  return StartUnaryCall(context_, Method::kApply, *request, *response);
}

StreamReactor* IndexService::ApplyStream(grpc::CallbackServerContext* call) {
  return StartStreamCall(context_, Method::kApplyStream, *call);
}

grpc::Status IndexService::Serve(Method method, const google::protobuf::Message& request,
                                 const std::function<absl::Status()>& work) {
  // The parser has kept the fields that it does not know.
  absl::Status status =
      FieldChecker(context_.limits).Check(request.SerializeAsString(), *request.GetDescriptor(), {});
  if (status.ok()) status = work();
  context_.metrics.CountCall(method, status.code());
  return ToGrpc(status);
}

}  // namespace hashmesh::server
