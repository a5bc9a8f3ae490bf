// The subcommands, each in a file of its own. Each returns the failure that stopped it, if one did.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hashmesh/client.h"

namespace hashmesh::command {

absl::Status ShowStatus(const Client& client, const std::string& server);

// How digests are written in hex. Bitcoin's block explorers and RPC write them last byte first.
enum class HexOrder : uint8_t { kInternal, kExplorer };

struct RunOptions {
  std::string pipeline;
  std::string file = "-";
  // With none of these three, messages are lines, and digests are lines of hex.
  uint64_t record_bytes = 0;
  bool hex = false;
  bool lines = false;
  // 0 makes all the input one group.
  uint64_t group_size = 0;
  std::optional<HexOrder> hex_order;
};

absl::Status Run(const Client& client, const RunOptions& options);

struct IndexCommandOptions {
  std::string name;
  std::string file = "-";
  IndexOptions create;
};

// `index list`, and the subcommands of `index` that read keys.
absl::Status ListIndexes(const Client& client);
absl::Status ApplyToIndex(const Client& client, const IndexCommandOptions& options, v1::Operation operation);

struct BenchOptions {
  std::string algorithm = "sha256d";
  uint32_t iterations = 1;
  uint64_t message_bytes = 64;
  // 0 suits the transport.
  uint64_t batch_messages = 0;
  size_t streams = 1;
  size_t batches_in_flight = 8;
  double seconds = 5;
};

absl::Status Bench(const ClientOptions& connection, const BenchOptions& options);

struct SumOptions {
  std::vector<std::string> files;
  std::string algorithm = "sha256";
  bool recursive = false;
  bool tag = false;
  bool binary = false;
  bool zero = false;

  bool check = false;
  bool quiet = false;
  bool status = false;
  bool strict = false;
  bool warn = false;
  bool ignore_missing = false;
};

// `sum` and `sum --check`. False means that something was wrong with a file, which they have reported.
absl::StatusOr<bool> Sum(const Client& client, const SumOptions& options);
absl::StatusOr<bool> Check(const Client& client, const SumOptions& options);

}  // namespace hashmesh::command
