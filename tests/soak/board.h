// What the soak's processes share, through a file that each maps. The plan is written before any client
// starts. Failure throws.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <chrono>
#include <string>
#include <system_error>

#include "common/file_descriptor.h"

namespace hashmesh::test {

using Clock = std::chrono::steady_clock;

// They die together.
inline constexpr uint32_t kClientsInProcess = 10;
inline constexpr uint32_t kMostClients = 1000;
// Maps that last the whole soak.
inline constexpr char kDurableMap[] = "durable";
inline constexpr char kEphemeralMap[] = "ephemeral";

// Clients take numbered rounds in turn. The seed and the number settle what a round sends.
struct Plan {
  using Text = std::array<char, 256>;

  uint64_t seed = 1;
  uint32_t clients = 200;
  uint64_t first_round = 0;
  uint64_t rounds = UINT64_MAX;
  // Rounds a second, of all clients together. 0 is as many as they can.
  double rate = 0;
  Clock::time_point start;
  Clock::time_point end;
  Text tcp_address{};
  Text unix_address{};
  Text region_socket{};
};

struct Board {
  Plan plan;
  std::atomic<uint64_t> rounds_taken;
  std::atomic<uint64_t> results_checked;
  // By kind of round.
  std::array<std::atomic<uint64_t>, 16> finished;
  std::atomic<uint64_t> deaths;
  // By client: the first of the keys that its death would leave in a lasting map, or 0.
  std::array<uint64_t, kMostClients> keys_left;
  // Something has failed, so the clients stop.
  std::atomic<bool> abandoned;

  // A new one is all zeros. It stays mapped until the process ends.
  static Board& Map(const std::string& path) {
    const FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    void* pages = MAP_FAILED;
    if (file.valid() && ftruncate(file.get(), sizeof(Board)) == 0)
      pages = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path);
    return *static_cast<Board*>(pages);
  }
};

// How the names of one process's indexes begin, so that they can be dropped when it dies.
inline std::string IndexPrefix(uint32_t process) { return "process " + std::to_string(process) + ", "; }

}  // namespace hashmesh::test
