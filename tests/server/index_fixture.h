// Uses indexes as an outside client would, and holds what they answer against a std::map.
#pragma once

#include <map>
#include <random>

#include "tests/server/pipeline_fixture.h"

namespace hashmesh::test {

// Keys are told by number. All share their first 24 bytes.
using Numbers = std::vector<uint64_t>;
Numbers Range(uint64_t first, uint64_t end);
std::string KeyBytes(const Numbers& keys);

inline constexpr v1::Operation kInsert = v1::OPERATION_INSERT;
inline constexpr v1::Operation kFind = v1::OPERATION_FIND;
inline constexpr v1::Operation kUpdate = v1::OPERATION_UPDATE;
inline constexpr v1::Operation kRemove = v1::OPERATION_REMOVE;

v1::ApplyRequest Request(const std::string& index, v1::Operation operation, const Numbers& keys,
                         const Numbers& values = {});
// Any operation, on up to `most_keys` of the `range` keys from `first`, with repeats.
v1::ApplyRequest RandomRequest(const std::string& index, uint64_t first, uint64_t range, uint64_t most_keys,
                               std::mt19937_64& random);

using IndexModel = std::map<uint64_t, uint64_t>;
v1::ApplyResponse ApplyToModel(const v1::ApplyRequest& request, IndexModel& model);

// `options` are in protobuf's text format.
std::string DedupStage(const std::string& index, const std::string& options = "mode: MODE_ADD");
// The keys are the messages.
v1::HashRequest WithKeys(v1::HashRequest request, const Numbers& keys);
Numbers PositionsOf(const v1::HashResponse& response);

struct Applied {
  std::vector<v1::ApplyResponse> answers;  // Each one's responses, joined.
  size_t responses = 0;
  grpc::Status status;
};

// Any thread may call it.
class IndexClient {
 public:
  explicit IndexClient(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(v1::IndexService::NewStub(channel)) {}

  [[nodiscard]] v1::IndexService::Stub& stub() const { return *stub_; }

  // `options` are in the text format.
  [[nodiscard]] grpc::Status Create(const std::string& name, const std::string& options = "") const;
  [[nodiscard]] grpc::Status Drop(const std::string& name) const;
  [[nodiscard]] std::map<std::string, v1::IndexInfo> List() const;
  [[nodiscard]] std::vector<std::string> Names() const;

  grpc::Status Try(const v1::ApplyRequest& request, v1::ApplyResponse* response = nullptr) const;
  [[nodiscard]] Applied Stream(const std::vector<v1::ApplyRequest>& requests) const;
  // Expects the model's answer, and changes the model too.
  void Check(const v1::ApplyRequest& request, IndexModel& model) const;
  // What a map holds of these keys.
  [[nodiscard]] IndexModel Read(const std::string& index, const Numbers& keys) const;

 private:
  std::unique_ptr<v1::IndexService::Stub> stub_;
};

class IndexTest : public PipelineTest {
 protected:
  [[nodiscard]] IndexClient client() const { return IndexClient(Connect()); }
  // The positions that a call of one request keeps.
  [[nodiscard]] Numbers Kept(const std::string& stage, const Numbers& keys) const;
};

MATCHER(Succeeds, "") {
  *result_listener << "code " << arg.error_code() << ": " << arg.error_message();
  return arg.ok();
}

}  // namespace hashmesh::test
