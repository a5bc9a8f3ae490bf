// Runs whole calls, gathers their responses into one, and holds that against the model.
#pragma once

#include <functional>

#include "tests/server/rpc_fixture.h"
#include "tests/support/model.h"

namespace hashmesh::test {

using Batches = std::vector<v1::HashRequest>;
using Groups = std::vector<Messages>;

// How the client behaves.
struct Manner {
  // Where the requests' outputs lie.
  const Region* region = nullptr;
  // It reads nothing until this is true. The argument is whether it has written everything.
  std::function<bool(bool)> reads_once;
  // It cancels the call after this many responses, and never ends its input.
  std::optional<size_t> cancels_after;
};

struct Outcome {
  v1::HashResponse results;  // With what was written to the outputs.
  size_t answers = 0;
  size_t responses = 0;
  grpc::Status status;
};

class PipelineTest : public RpcTest {
 protected:
  void TearDown() override;

  [[nodiscard]] Outcome Call(const Batches& requests, const Manner& manner = {}) const;
  // Sends the groups in one request. Expects what the model gives, and returns that.
  v1::HashResponse Check(const v1::HashRequest& pipeline, const Groups& groups);
};

// Expects the model's results, with proofs that fold to their roots, or else a part of them and a failure.
void ExpectOutcome(const Outcome& outcome, const v1::HashRequest& pipeline, const Expected& expected);

// Each stage is in protobuf's text format.
v1::HashRequest Pipeline(const std::vector<std::string>& stages);
// `options` are in the text format too.
std::string Merkle(const std::string& scheme, const std::string& options = "leaves: LEAVES_HASHES");
std::string Smallest(uint32_t k, v1::ByteOrder order = v1::BYTE_ORDER_BIG_ENDIAN);
std::string Below(const std::string& target, v1::ByteOrder order = v1::BYTE_ORDER_BIG_ENDIAN);
inline const std::string kSort = "sort {}";
inline const std::string kSchemes[] = {"BITCOIN", "RFC6962", "SSZ", "OPENZEPPELIN"};

// Adds the messages to a request, and closes each group if its pipeline has groups.
v1::HashRequest WithGroups(v1::HashRequest request, const Groups& groups);
Messages RandomDigests(size_t count, uint64_t seed);

}  // namespace hashmesh::test
