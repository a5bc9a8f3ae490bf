#include "server/rpc.h"

namespace hashmesh::server {

absl::Status Rpc::Open(std::shared_ptr<Rpc> self) {
  entry_ = context_.calls.Add(std::move(self));
  return context_.Admit(rpc_);
}

void Rpc::HangUp() {
  const std::scoped_lock lock(mutex_);
  if (!closed_) rpc_.TryCancel();
}

void Rpc::Close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  context_.calls.Remove(entry_);
}

}  // namespace hashmesh::server
