// The load generator that the daemon and its rival servers all face. It sends one request, serialized once,
// again and again, so that it costs as little as a gRPC client can. Failure ends the job.
#pragma once

#include <string>

#include "bench/harness/workload.h"

namespace hashmesh::bench {

// The rate of that many connections, each with a thread and one stream that is limited only by flow control.
// The workload is sha256d of messages of one size, which all go in each request.
Figure TimeSocketLoad(const Settings& settings, const std::string& address, const Workload& workload,
                      size_t connections);

}  // namespace hashmesh::bench
