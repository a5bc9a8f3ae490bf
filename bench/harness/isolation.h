// Runs a job in a process of its own, so that a crash or a hang costs one row, and no row inherits another's
// CUDA context, threads or heap. The job and all that it starts are gone when RunIsolated returns.
//
// RunIsolated forks: its caller must have one thread, and must never touch CUDA or gRPC. The other functions
// are for the job, on any of its threads.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <string>
#include <string_view>
#include <utility>

#include "bench/harness/memory_file.h"

namespace hashmesh::bench {

// Returns what `job` returned, or why it did not. CANCELLED means that the user interrupted the run.
absl::StatusOr<std::string> RunIsolated(std::chrono::seconds progress_deadline,
                                        absl::FunctionRef<std::string()> job);

// Where the job's children log. If the job fails, that is added to the reason.
const MemoryFile& JobLog();

// Starts the progress deadline again.
void NoteProgress();

// Ends the job at once, with no destructor run.
[[noreturn]] void Fail(std::string_view why);

inline void Must(const absl::Status& status) {
  if (!status.ok()) Fail(status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}

// Passes on the result of a system call, unless it is -1.
template <class T>
T MustCall(T result, std::string_view what) {
  if (result == -1) Must(absl::ErrnoToStatus(errno, std::string(what)));
  return result;
}

}  // namespace hashmesh::bench
