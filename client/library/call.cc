#include "call.h"

#include <grpcpp/channel.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>
#include <cstdlib>

namespace hashmesh {

Call::Call(Route route, Method method) : route_(std::move(route)), method_(method) {
  // The headers leave with the first request, and starting the call has no event to wait for.
  context_.set_initial_metadata_corked(true);
}

Call::~Call() {
  if (!started()) return;
  Lock lock(mutex_);
  if (reading_ != Reading::kEnded) Cancel();
  while (reading_ != Reading::kEnded || writing_) {
    if (reading_ == Reading::kHoldsResponse) {
      StartRead(lock);
    } else {
      Advance(lock);
    }
  }
  ending_ = true;
  lock.unlock();
  help_wanted_.notify_one();
  if (helper_.joinable()) helper_.join();
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

void Call::Write(grpc::ByteBuffer request) {
  const bool first = !started();
  if (first) {
    route_.daemon->Authorize(context_);
    response_.reset(method_.response->New());
    rpc_ = grpc::GenericStub(route_.daemon->channel(route_.channel))
               .PrepareCall(&context_, method_.name, &queue_.emplace());
    rpc_->StartCall(nullptr);
  }
  Lock lock(mutex_);
  unwritten_.emplace_back().Swap(&request);
  const Clock::time_point now = Clock::now();
  longest_pause_ = std::max(longest_pause_, now - std::exchange(last_write_, now));
  ++owed_;
  const bool nudges = overlaps_ && !first && !std::exchange(writing_, true);
  if (first || !overlaps_) StartNextWrite(lock);
  if (first) StartRead(lock);
  if (!overlaps_) return;
  if (nudges) nudge_.emplace().Set(&*queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &unwritten_);
  helping_ = true;
  lock.unlock();
  if (!helper_.joinable()) helper_ = std::thread(&Call::Help, this);
  help_wanted_.notify_one();
}

void Call::CloseWrites() {
  if (!started()) return;
  Lock lock(mutex_);
  closing_ = true;
  StartNextWrite(lock);
}

absl::StatusOr<bool> Call::Read(TakeResponse take) {
  Lock lock(mutex_);
  while (reading_ == Reading::kWaiting) Advance(lock);
  if (reading_ == Reading::kEnded) {
    if (status_.ok()) return false;
    return FromGrpc(status_);
  }
  if (malformed_) return absl::DataLossError("the daemon sent a malformed response");
  take(*response_);
  StartRead(lock);
  return true;
}

// The daemon's other limits have the same code, but are met while requests flow.
bool Call::Broke(const absl::Status& failure) {
  if (!absl::IsResourceExhausted(failure)) return IsBreak(failure);
  const Lock lock(mutex_);
  const std::chrono::duration<double> pause = std::max(longest_pause_, Clock::now() - last_write_);
  const auto neared = [&](uint64_t seconds) {
    return seconds != 0 && 2 * pause.count() >= static_cast<double>(seconds);
  };
  return neared(route_.limits().idle_seconds()) || neared(route_.limits().stall_seconds());
}

// Only an event can make the call catch up, so this thread never waits for one that is not due.
void Call::Help() {
  Lock lock(mutex_);
  while (!ending_) {
    helping_ = helping_ && (writing_ || (owed_ != 0 && reading_ != Reading::kEnded));
    if (helping_) {
      Advance(lock);
    } else {
      help_wanted_.wait(lock);
    }
  }
}

void Call::Advance(Lock& lock) {
  if (handling_) return handled_.wait(lock);
  handling_ = true;
  lock.unlock();
  void* tag = nullptr;
  bool ok = false;
  if (!queue_->Next(&tag, &ok)) std::abort();  // The queue is shut down only after the call's end.
  lock.lock();
  if (tag == &unwritten_) {
    writing_ = false;
    writable_ = writable_ && ok;
    StartNextWrite(lock);
  } else if (tag == &unparsed_) {
    OnRead(lock, ok);
  } else {
    reading_ = Reading::kEnded;
  }
  handling_ = false;
  handled_.notify_all();
}

void Call::StartNextWrite(Lock& lock) {
  if (writing_ || !writable_ || (unwritten_.empty() && !closing_)) return;
  writing_ = true;
  if (unwritten_.empty()) {
    writable_ = false;
    lock.unlock();
    rpc_->WritesDone(&unwritten_);
  } else {
    grpc::ByteBuffer request;
    request.Swap(&unwritten_.front());
    unwritten_.pop_front();
    lock.unlock();
    rpc_->Write(request, &unwritten_);
  }
  lock.lock();
}

void Call::StartRead(Lock& lock) {
  reading_ = Reading::kWaiting;
  lock.unlock();
  rpc_->Read(&unparsed_, &unparsed_);
  lock.lock();
}

void Call::OnRead(Lock& lock, bool ok) {
  writable_ = writable_ && ok;
  lock.unlock();
  if (ok) {
    {
      grpc::ProtoBufferReader reader(&unparsed_);
      malformed_ = !response_->ParseFromZeroCopyStream(&reader);
    }
    unparsed_.Clear();
  } else {
    rpc_->Finish(&status_, &status_);
  }
  lock.lock();
  if (!ok) return;
  reading_ = Reading::kHoldsResponse;
  if (owed_ != 0) --owed_;
}

}  // namespace hashmesh
