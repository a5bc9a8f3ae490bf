// hashmeshd as a process: it reads its flags, serves, drains on SIGINT or SIGTERM, and exits if the device
// fails.
#pragma once

#include "device/engine.h"

namespace hashmesh::server {

// For `main`, before the process has other threads. Returns the exit status.
int RunProgram(int argc, const char* const* argv, const device::BackendMaker& make_backend);

}  // namespace hashmesh::server
