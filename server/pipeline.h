// From a request's stages to the engine's.
#pragma once

#include <absl/status/statusor.h>

#include "device/pipeline.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh::server {

class Leases;

// An error names the stage and the field at fault.
absl::StatusOr<device::Pipeline> ReadPipeline(const v1::HashRequest& request, Leases& leases);

}  // namespace hashmesh::server
