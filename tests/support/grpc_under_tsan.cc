// Lets ThreadSanitizer follow a gRPC that was built without it. Linked only into programs that it
// instruments.
//
// It cannot see gRPC's own locks and atomics, so this tells it that whatever precedes one of these calls
// happens before any later one returns. That is coarse: it can hide a race between two of gRPC's threads, but
// none with the engine's.
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#include <functional>
#include <memory>

namespace {

char through_grpc;

// Calls the library's own function of this name.
template <auto kFunction, class... Arguments>
auto PassThrough(const char* name, Arguments... arguments) {
  static const auto real = reinterpret_cast<decltype(kFunction)>(dlsym(RTLD_NEXT, name));
  __tsan_release(&through_grpc);
  struct Acquire {
    ~Acquire() { __tsan_acquire(&through_grpc); }
  } const afterwards;
  return real(arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are gRPC's and the sanitizer's.
extern "C" {

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  return PassThrough<grpc_call_start_batch>(__func__, call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline, void* reserved) {
  return PassThrough<grpc_completion_queue_next>(__func__, cq, deadline, reserved);
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  return PassThrough<grpc_completion_queue_pluck>(__func__, cq, tag, deadline, reserved);
}

// gRPC may let go of a slice inside a call that began before the slice was sent.
grpc_slice grpc_slice_new_with_user_data(void* p, size_t len, void (*destroy)(void*), void* user_data) {
  const auto acquire_and_destroy = [](void* lent) {
    __tsan_acquire(&through_grpc);
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(lent)))();
  };
  return PassThrough<grpc_slice_new_with_user_data>(__func__, p, len, +acquire_and_destroy,
                                                    new std::function<void()>([=] { destroy(user_data); }));
}

void gpr_mu_lock(gpr_mu* mu) { PassThrough<gpr_mu_lock>(__func__, mu); }
void gpr_mu_unlock(gpr_mu* mu) { PassThrough<gpr_mu_unlock>(__func__, mu); }
int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  return PassThrough<gpr_cv_wait>(__func__, cv, mu, abs_deadline);
}

const char* __tsan_default_options() { return "ignore_noninstrumented_modules=1"; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
