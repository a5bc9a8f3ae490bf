// Stands in for the CUDA back end in a build without nvcc.
#include "device/backend.h"

namespace hashmesh::device {

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend() {
  return absl::UnavailableError(
      "this build has no CUDA back end; install the CUDA Toolkit, put nvcc on PATH, and build in a fresh "
      "folder");
}

}  // namespace hashmesh::device
