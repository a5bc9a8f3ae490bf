#include "server/call_context.h"

#include "common/status.h"
#include "server/access.h"

namespace hashmesh::server {

absl::Status CallContext::Admit(const grpc::ServerContextBase& rpc) const {
  HASHMESH_TRY(access.Check(rpc));
  return calls.Refusal();
}

}  // namespace hashmesh::server
