#include "tests/server/pipeline_fixture.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <atomic>

#include "tests/support/trees.h"

namespace hashmesh::test {
namespace {

// Moves what a response stands for in the request's outputs into its own fields.
void ReadOutputs(const v1::HashRequest& request, const Region& region, uint64_t first,
                 v1::HashResponse& response) {
  EXPECT_TRUE(response.digests().empty());
  ASSERT_LE((first + response.count()) * 32, request.output().size());
  response.set_digests(region.bytes.get() + request.output().offset() + first * 32, response.count() * 32);
  if (!request.has_positions_output()) return;
  EXPECT_TRUE(response.positions().empty());
  const auto* positions =
      reinterpret_cast<uint64_t*>(region.bytes.get() + request.positions_output().offset()) + first;
  response.mutable_positions()->Add(positions, positions + response.count());
}

void Append(const v1::HashResponse& response, v1::HashResponse& all) {
  EXPECT_EQ(response.digests().size(), response.count() * 32);
  EXPECT_TRUE(response.positions().empty() || std::cmp_equal(response.positions_size(), response.count()));
  for (const uint32_t end : response.group_ends()) {
    ASSERT_LE(end, response.count());
    all.add_group_ends(all.count() + end);
  }
  all.set_count(all.count() + response.count());
  all.mutable_digests()->append(response.digests());
  all.mutable_message_digests()->append(response.message_digests());
  all.mutable_positions()->MergeFrom(response.positions());
  all.mutable_mutated_groups()->MergeFrom(response.mutated_groups());
  all.mutable_proofs()->MergeFrom(response.proofs());
  for (const v1::Proof& proof : response.proofs()) ASSERT_LT(proof.group(), all.count());
}

}  // namespace

void PipelineTest::TearDown() {
  if (daemon_ != nullptr) {
    EXPECT_TRUE(ComesToRest());
  }
}

Outcome PipelineTest::Call(const Batches& requests, const Manner& manner) const {
  const auto stub = NewStub();
  const auto call = Open(*stub);
  std::atomic<bool> written = false;
  std::thread writer([&] {
    for (const v1::HashRequest& request : requests) call->stream->Write(request);
    if (!manner.cancels_after) call->stream->WritesDone();
    written = true;
  });
  EXPECT_TRUE(Eventually([&] { return !manner.reads_once || manner.reads_once(written); }));
  Outcome outcome;
  uint64_t answer_start = 0;
  for (v1::HashResponse response; outcome.responses != manner.cancels_after && call->stream->Read(&response);
       ++outcome.responses) {
    if (outcome.answers < requests.size() && requests[outcome.answers].has_output()) {
      ReadOutputs(requests[outcome.answers], *manner.region, outcome.results.count() - answer_start,
                  response);
    }
    Append(response, outcome.results);
    if (response.more()) continue;
    ++outcome.answers;
    answer_start = outcome.results.count();
  }
  if (manner.cancels_after) call->context.TryCancel();
  writer.join();
  // `Finish` may wait for whatever has arrived to be read.
  for (v1::HashResponse unread; call->stream->Read(&unread);) {
  }
  outcome.status = call->stream->Finish();
  return outcome;
}

v1::HashResponse PipelineTest::Check(const v1::HashRequest& pipeline, const Groups& groups) {
  Expected expected = Model(pipeline, groups);
  EXPECT_FALSE(expected.fails);
  ExpectOutcome(Call({WithGroups(pipeline, groups)}), pipeline, expected);
  return std::move(expected.results);
}

void ExpectOutcome(const Outcome& outcome, const v1::HashRequest& pipeline, const Expected& expected) {
  SCOPED_TRACE(pipeline.ShortDebugString().substr(0, 600));
  if (expected.fails) {
    EXPECT_THAT(outcome.status, FailsWith(grpc::INVALID_ARGUMENT, "merkle"));
    EXPECT_TRUE(expected.results.digests().starts_with(outcome.results.digests()));
    return;
  }
  ASSERT_THAT(outcome.status, FailsWith(grpc::OK, ""));
  ASSERT_EQ(Difference(outcome.results, expected.results), "");
  for (const v1::Proof& proof : outcome.results.proofs()) {
    ASSERT_EQ(FoldProof(pipeline.pipeline().rbegin()->merkle().scheme(), proof),
              outcome.results.digests().substr(proof.group() * 32, 32));
  }
}

v1::HashRequest Pipeline(const std::vector<std::string>& stages) {
  std::string text;
  for (const std::string& stage : stages) text += "pipeline { " + stage + " } ";
  return Parse(text);
}

std::string Merkle(const std::string& scheme, const std::string& options) {
  return "merkle { scheme: SCHEME_" + scheme + " " + options + " }";
}

std::string Smallest(uint32_t k, v1::ByteOrder order) {
  return absl::StrCat("smallest { k: ", k, " order: ", int{order}, " }");
}

std::string Below(const std::string& target, v1::ByteOrder order) {
  return absl::StrCat("below { target: '", absl::CEscape(target), "' order: ", int{order}, " }");
}

v1::HashRequest WithGroups(v1::HashRequest request, const Groups& groups) {
  const bool has_groups = HasGroups(request);
  v1::Packed& packed = *request.mutable_packed();
  for (const Messages& group : groups) {
    for (const std::string& message : group) {
      packed.mutable_data()->append(message);
      packed.add_sizes(message.size());
    }
    if (has_groups) request.add_group_ends(packed.sizes_size());
  }
  return request;
}

Messages RandomDigests(size_t count, uint64_t seed) { return Split(RandomBytes(count * 32, seed), 32); }

}  // namespace hashmesh::test
