#include "tests/server/index_fixture.h"

#include <google/protobuf/text_format.h>

#include <numeric>

namespace hashmesh::test {

Numbers Range(uint64_t first, uint64_t end) {
  Numbers numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::string KeyBytes(const Numbers& keys) {
  std::string bytes(keys.size() * 32, 'k');
  for (size_t i = 0; i < keys.size(); ++i) memcpy(&bytes[i * 32 + 24], &keys[i], 8);
  return bytes;
}

v1::ApplyRequest Request(const std::string& index, v1::Operation operation, const Numbers& keys,
                         const Numbers& values) {
  v1::ApplyRequest request;
  request.set_index(index);
  request.set_operation(operation);
  request.set_keys(KeyBytes(keys));
  request.mutable_values()->Add(values.begin(), values.end());
  return request;
}

v1::ApplyRequest RandomRequest(const std::string& index, uint64_t first, uint64_t range, uint64_t most_keys,
                               std::mt19937_64& random) {
  const auto operation = static_cast<v1::Operation>(1 + random() % v1::Operation_MAX);
  Numbers keys(random() % (most_keys + 1));
  for (uint64_t& key : keys) key = first + random() % range;
  Numbers values(operation == kInsert || operation == kUpdate ? keys.size() : 0);
  for (uint64_t& value : values) value = random();
  return Request(index, operation, keys, values);
}

v1::ApplyResponse ApplyToModel(const v1::ApplyRequest& request, IndexModel& model) {
  v1::ApplyResponse response;
  response.set_count(request.keys().size() / 32);
  for (size_t i = 0; i < response.count(); ++i) {
    uint64_t key = 0;
    memcpy(&key, &request.keys()[i * 32 + 24], 8);
    const bool found = model.contains(key);
    response.mutable_found()->push_back(found ? 1 : 0);
    if (request.operation() == kFind) response.add_values(found ? model[key] : 0);
    if (request.operation() == (found ? kUpdate : kInsert)) model[key] = request.values(i);
    if (request.operation() == kRemove) model.erase(key);
  }
  return response;
}

std::string DedupStage(const std::string& index, const std::string& options) {
  return "dedup { index: '" + index + "' " + options + " }";
}

v1::HashRequest WithKeys(v1::HashRequest request, const Numbers& keys) {
  request.mutable_packed()->set_data(KeyBytes(keys));
  request.mutable_packed()->set_message_size(32);
  return request;
}

Numbers PositionsOf(const v1::HashResponse& response) {
  return {response.positions().begin(), response.positions().end()};
}

grpc::Status IndexClient::Create(const std::string& name, const std::string& options) const {
  v1::CreateIndexRequest request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(options, &request));
  request.set_name(name);
  grpc::ClientContext context;
  v1::CreateIndexResponse response;
  return stub_->CreateIndex(&context, request, &response);
}

grpc::Status IndexClient::Drop(const std::string& name) const {
  v1::DropIndexRequest request;
  request.set_name(name);
  grpc::ClientContext context;
  v1::DropIndexResponse response;
  return stub_->DropIndex(&context, request, &response);
}

std::map<std::string, v1::IndexInfo> IndexClient::List() const {
  grpc::ClientContext context;
  v1::ListIndexesResponse response;
  EXPECT_THAT(stub_->ListIndexes(&context, {}, &response), Succeeds());
  std::map<std::string, v1::IndexInfo> indexes;
  for (const v1::IndexInfo& index : response.indexes()) indexes[index.name()] = index;
  return indexes;
}

std::vector<std::string> IndexClient::Names() const {
  std::vector<std::string> names;
  for (const auto& index : List()) names.push_back(index.first);
  return names;
}

grpc::Status IndexClient::Try(const v1::ApplyRequest& request, v1::ApplyResponse* response) const {
  grpc::ClientContext context;
  v1::ApplyResponse unwanted;
  return stub_->Apply(&context, request, response != nullptr ? response : &unwanted);
}

Applied IndexClient::Stream(const std::vector<v1::ApplyRequest>& requests) const {
  grpc::ClientContext context;
  const auto stream = stub_->ApplyStream(&context);
  std::thread writer([&] {
    for (const v1::ApplyRequest& request : requests) stream->Write(request);
    stream->WritesDone();
  });
  Applied applied;
  v1::ApplyResponse answer;
  for (v1::ApplyResponse response; stream->Read(&response); ++applied.responses) {
    answer.mutable_found()->append(response.found());
    answer.mutable_values()->MergeFrom(response.values());
    answer.set_count(answer.count() + response.count());
    if (!response.more()) applied.answers.push_back(std::exchange(answer, {}));
  }
  writer.join();
  applied.status = stream->Finish();
  return applied;
}

void IndexClient::Check(const v1::ApplyRequest& request, IndexModel& model) const {
  v1::ApplyResponse response;
  ASSERT_THAT(Try(request, &response), Succeeds());
  ASSERT_TRUE(response.SerializeAsString() == ApplyToModel(request, model).SerializeAsString());
}

IndexModel IndexClient::Read(const std::string& index, const Numbers& keys) const {
  v1::ApplyResponse response;
  EXPECT_THAT(Try(Request(index, kFind, keys), &response), Succeeds());
  IndexModel held;
  for (size_t i = 0; i < response.count(); ++i) {
    if (response.found()[i] != 0) held[keys[i]] = response.values(i);
  }
  return held;
}

Numbers IndexTest::Kept(const std::string& stage, const Numbers& keys) const {
  v1::HashResponse response;
  EXPECT_THAT(Unary(WithKeys(Pipeline({stage}), keys), response), Succeeds());
  Numbers kept;
  for (const uint64_t position : response.positions()) kept.push_back(keys.at(position));
  EXPECT_TRUE(response.digests() == KeyBytes(kept));
  return PositionsOf(response);
}

}  // namespace hashmesh::test
