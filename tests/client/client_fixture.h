// A daemon in the test's process, and what it takes to check a client's results against the oracle.
#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "hashmesh/client.h"
#include "tests/client/matchers.h"
#include "tests/support/test_daemon.h"

namespace hashmesh {

inline constexpr std::array kTransports = {Transport::kAuto, Transport::kSocket, Transport::kShared};

class ClientTest : public test::DaemonTest {
 protected:
  Client Connect(Transport transport = Transport::kAuto) const {
    return Value(Client::Connect({.server = address(), .transport = transport}));
  }
};

inline Pipeline Sha256() { return HashPipeline(v1::ALGORITHM_SHA256); }

std::vector<Digest> Expected(v1::Algorithm algorithm, const test::Messages& messages);
std::string Hex(const Digest& digest);

// Keeps a stream's digests, and checks their indexes. Any thread may call it. It outlives the stream.
class Collector {
 public:
  ResultHandler Handler();
  void WaitFor(size_t count);
  std::vector<Digest> digests();

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::vector<Digest> digests_;
};

}  // namespace hashmesh
