#include "server/service.h"

#include "server/encoding.h"
#include "server/metrics.h"
#include "server/wire.h"

namespace hashmesh::server {
namespace {

v1::DescribeResponse DescribeDaemon(const CallContext& context, const std::string& region_socket,
                                    const std::string& instance) {
  v1::DescribeResponse description;
  description.set_version(HASHMESH_VERSION);
  description.set_device(std::string(NameOf(context.engine.device())));
  description.set_device_name(context.engine.device_name());
  description.set_nodes(context.engine.nodes());
  for (int algorithm = 1; algorithm <= v1::Algorithm_MAX; ++algorithm)
    description.add_algorithms(static_cast<v1::Algorithm>(algorithm));
  description.set_region_socket(region_socket);
  description.set_instance(instance);
  v1::Limits& limits = *description.mutable_limits();
  limits.set_request_bytes(context.limits.request_bytes);
  limits.set_batch_messages(context.limits.batch_messages);
  limits.set_response_results(kResponseResults);
  limits.set_stages(device::kMaxStages);
  limits.set_iterations(kMaxIterations);
  limits.set_streams(context.limits.streams);
  limits.set_region_bytes(context.limits.region_bytes);
  limits.set_regions(context.limits.regions);
  limits.set_smallest_k(device::kMaxSmallest);
  limits.set_held_records(device::kMaxHeldRecords);
  limits.set_proved_leaves(device::kMaxProvedLeaves);
  limits.set_linked_messages(device::kMaxLinkedMessages);
  limits.set_linked_message_bytes(device::kMaxLinkedMessageBytes);
  limits.set_indexes(context.limits.indexes);
  limits.set_index_name_bytes(kMaxIndexNameBytes);
  limits.set_index_keys(device::kMaxIndexKeys);
  limits.set_response_keys(kResponseBytes / InlineBytesPerKey(/*found=*/true, /*value=*/true));
  const device::Stats stats = context.engine.ReadStats();
  limits.set_device_bytes(stats.device_memory.capacity_bytes);
  limits.set_arena_bytes(stats.arena.capacity_bytes);
  limits.set_call_hashes(context.limits.call_hashes);
  limits.set_stall_seconds(context.limits.stall_seconds);
  limits.set_idle_seconds(context.limits.idle_seconds);
  return description;
}

}  // namespace

HashService::HashService(const CallContext& context, const std::string& region_socket,
                         const std::string& instance)
    : context_(context), description_(ToSlice(DescribeDaemon(context, region_socket, instance))) {}

grpc::ServerUnaryReactor* HashService::Hash(grpc::CallbackServerContext* call,
                                            const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
  return StartUnaryCall(context_, Method::kHash, *call, *request, *response);
}

StreamReactor* HashService::HashStream(grpc::CallbackServerContext* call) {
  return StartStreamCall(context_, Method::kHashStream, *call);
}

grpc::ServerUnaryReactor* HashService::Describe(grpc::CallbackServerContext* call,
                                                const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
  absl::Status status = context_.Admit(*call);
  grpc::ByteBuffer bytes(*request);
  if (v1::DescribeRequest fields; status.ok()) status = ParseRequest(bytes, context_.limits, fields);
  if (status.ok()) grpc::ByteBuffer(&description_, 1).Swap(response);
  context_.metrics.CountCall(Method::kDescribe, status.code());
  grpc::ServerUnaryReactor* reactor = call->DefaultReactor();
  reactor->Finish(ToGrpc(status));
  return reactor;
}

}  // namespace hashmesh::server
