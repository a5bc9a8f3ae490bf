// The daemon reads requests by hand. It must read them as the generated parser does, and what it accepts must
// give the model's results.
#include "server/apply_decoder.h"
#include "server/field_checker.h"
#include "server/hash_decoder.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/targets.h"
#include "tests/server/conversation.h"
#include "tests/server/index_fixture.h"
#include "tests/server/scenario.h"

namespace hashmesh::test {
namespace {

Rig& TheRig() {
  static Rig rig;
  return rig;
}

// Returns whether the decoder and the generated parser both took the bytes.
bool Agree(const absl::Status& decoded, const std::string& bytes, google::protobuf::Message& request) {
  const bool parses = request.ParseFromString(bytes);
  const size_t size_bytes = parses ? request.ByteSizeLong() : 0;
  request.DiscardUnknownFields();
  const bool known = parses && request.ByteSizeLong() == size_bytes;
  if (decoded.ok()) {
    EXPECT_TRUE(known) << "the decoder took what the generated parser "
                       << (parses ? "does not know" : "refuses");
  } else if (known) {
    EXPECT_NE(decoded, server::Malformed());
  }
  return decoded.ok() && known;
}

template <class Number, class List>
std::vector<Number> NumbersOf(const List& list, bool shared, const v1::Span& span) {
  if (!shared) return {list.begin(), list.end()};
  const std::string bytes = TheRig().Read(span);
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(Number));
  return numbers;
}

Messages MessagesOf(const v1::HashRequest& request) {
  if (!request.texts().empty()) return {request.texts().begin(), request.texts().end()};
  if (!request.has_packed()) return {request.messages().begin(), request.messages().end()};
  const v1::Packed& packed = request.packed();
  const std::string bytes = packed.has_shared() ? TheRig().Read(packed.shared()) : packed.data();
  if (packed.message_size() != 0) return Split(bytes, packed.message_size());
  Messages messages;
  size_t offset = 0;
  for (const uint32_t size :
       NumbersOf<uint32_t>(packed.sizes(), packed.has_shared_sizes(), packed.shared_sizes()))
    messages.push_back(bytes.substr(std::exchange(offset, offset + size), size));
  return messages;
}

// A call's input, put together again as the model takes it.
class Input {
 public:
  // Returns whether its links are sound.
  bool Add(const v1::HashRequest& request) {
    if (pipeline.pipeline().empty()) *pipeline.mutable_pipeline() = request.pipeline();
    Messages batch = MessagesOf(request);
    if (!batch.empty()) batch.front().insert(0, std::exchange(unfinished_, {}));
    if (!batch.empty() && request.last_message_continues()) {
      unfinished_ = batch.back();
      batch.pop_back();
    }
    if (pipeline.pipeline(0).hash().linked() && !Link(request.links(), batch)) return false;
    size_t first = 0;
    for (const uint32_t end : request.group_ends()) {
      groups_.back().insert(groups_.back().end(), batch.begin() + std::exchange(first, end),
                            batch.begin() + end);
      groups_.emplace_back();
    }
    groups_.back().insert(groups_.back().end(), batch.begin() + first, batch.end());
    return true;
  }

  [[nodiscard]] Groups Ended() const {
    return {groups_.begin(), groups_.end() - (groups_.size() > 1 && groups_.back().empty() ? 1 : 0)};
  }

  v1::HashRequest pipeline;

 private:
  bool Link(const v1::Links& links, Messages& batch) {
    auto counts = NumbersOf<uint32_t>(links.counts(), links.has_shared_counts(), links.shared_counts());
    const auto children =
        NumbersOf<uint32_t>(links.children(), links.has_shared_children(), links.shared_children());
    const auto offsets =
        NumbersOf<uint32_t>(links.offsets(), links.has_shared_offsets(), links.shared_offsets());
    counts.resize(batch.size());
    v1::HashRequest first_stage;
    *first_stage.add_pipeline() = pipeline.pipeline(0);
    for (size_t i = 0, link = 0; i < batch.size(); ++i) {
      std::string taken(batch[i].size() + 32, ' ');
      for (const size_t end = link + counts[i]; link < end; ++link) {
        const size_t offset = offsets.at(link);
        if (children.at(link) >= digests_.size() || offset + 32 > batch[i].size() ||
            taken.find('x', offset) < offset + 32)
          return false;
        taken.replace(offset, 32, 32, 'x');
        batch[i].replace(offset, 32, digests_[children[link]]);
      }
      digests_.push_back(Model(first_stage, {{batch[i]}}).results.digests());
    }
    return true;
  }

  Groups groups_{1};
  std::string unfinished_;
  Messages digests_;
};

// The model has no `dedup`, and a long chain would only be slow.
bool IsWorthRunning(const v1::HashRequest& request) {
  return std::ranges::none_of(request.pipeline(), [](const v1::Stage& stage) {
    return stage.has_dedup() || stage.hash().iterations() > 4;
  });
}

template <class Request>
std::string Seed(char options, const std::vector<Request>& requests) {
  std::string seed(1, options);
  for (const Request& request : requests)
    seed += (&request == requests.data() ? "" : kBetweenRequests) + request.SerializeAsString();
  return absl::StrReplaceAll(seed, {{TheRig().region.grant.id(), kRegionId}});
}

}  // namespace

void FuzzHash(std::string_view input) {
  RigCall<server::HashDecoder, v1::HashResponse> call(TheRig(), input);
  Batches requests;
  Gatherer gatherer(requests, &TheRig().region);
  const auto gather = [&](v1::HashResponse& response) { gatherer.Add(response); };
  Input whole;
  absl::Status status;
  for (const std::string& bytes : call.requests) {
    absl::StatusOr<device::Batch> batch = call.Decode(bytes);
    if (!Agree(batch.status(), bytes, requests.emplace_back()) || !IsWorthRunning(requests.back())) return;
    const bool sound = whole.Add(requests.back());
    if (status.ok()) status = call.Run(*std::move(batch), gather);
    if (sound) continue;
    EXPECT_TRUE(IsInvalidArgument(status)) << "a bad link gave " << status;
    return;
  }
  absl::StatusOr<std::optional<device::Batch>> last = call.DecodeEnd();
  if (!last.ok()) return;
  if (*last && status.ok()) status = call.Run(**std::move(last), gather);
  gatherer.outcome.status = {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  ExpectOutcome(gatherer.outcome, whole.pipeline, Model(whole.pipeline, whole.Ended()));
}

Seeds HashSeeds() {
  Seeds seeds;
  for (uint64_t number = 0; seeds.size() < 100; ++number) {
    const Scenario scenario(number, number % 4 == 0 ? Room{&TheRig().region, Rig::kRegionBytes} : Room{}, 3);
    const std::string seed = Seed(static_cast<char>(number * 2), scenario.requests);
    if (seed.size() < 1000) seeds.push_back(seed);
  }
  for (const std::string& text :
       {kSha256dStage + "texts: ['abc', 'é']", kSha256dStage + "packed { data: 'abcd' message_size: 2 }",
        "pipeline { " + DedupStage("map", "mode: MODE_ADD replay_id: 'a' first_position: 1") +
            " } pipeline { " + DedupStage("set", "mode: MODE_CHECK") + " }"}) {
    seeds.push_back(Seed(1, Batches{Parse(text)}));
  }
  return seeds;
}

void FuzzApply(std::string_view input) {
  using ApplyCall = RigCall<server::ApplyDecoder, v1::ApplyResponse>;
  ApplyCall call(TheRig(), input);
  std::string index;
  std::map<std::string, uint64_t> numbers;  // The model knows keys by number.
  IndexModel model;
  for (const std::string& bytes : call.requests) {
    absl::StatusOr<device::Batch> batch = call.Decode(bytes);
    v1::ApplyRequest request;
    if (!Agree(batch.status(), bytes, request)) break;
    if (index.empty()) index = request.index();
    Numbers keys;
    for (const std::string& key :
         Split(request.has_shared_keys() ? TheRig().Read(request.shared_keys()) : request.keys(), 32))
      keys.push_back(numbers.emplace(key, numbers.size()).first->second);
    Numbers values =
        NumbersOf<uint64_t>(request.values(), request.has_shared_values(), request.shared_values());
    values.resize(keys.size());
    v1::ApplyResponse expected = ApplyToModel(Request(index, request.operation(), keys, values), model);
    if (index == "set") expected.clear_values();

    v1::ApplyResponse answer;
    EXPECT_OK(call.Run(*std::move(batch), [&](const v1::ApplyResponse& response) { answer = response; }));
    if (request.has_found_output())
      answer.set_found(TheRig().Read(request.found_output()).substr(0, keys.size()));
    if (request.has_values_output()) {
      values = NumbersOf<uint64_t>(Numbers(), true, request.values_output());
      answer.mutable_values()->Add(values.begin(), values.begin() + keys.size());
    }
    EXPECT_EQ(answer.SerializeAsString(), expected.SerializeAsString());
  }

  // The next input starts with an empty index.
  for (const auto& [key, number] : numbers) {
    if (!model.contains(number)) continue;
    v1::ApplyRequest removal = Request(index, kRemove, {});
    removal.set_keys(key);
    ApplyCall sweep(TheRig(), "");
    EXPECT_OK(sweep.Run(sweep.Decode(removal.SerializeAsString()).value(),
                        [](const v1::ApplyResponse& /*response*/) {}));
  }
}

Seeds ApplySeeds() {
  Seeds seeds;
  std::mt19937_64 random(1);
  const Region& region = TheRig().region;
  for (char options = 0; options < 32; ++options) {
    std::vector<v1::ApplyRequest> requests(3);
    for (v1::ApplyRequest& request : requests) {
      request = RandomRequest(options % 4 == 0 ? "set" : "map", 0, 4, 3, random);
      if (request.index() == "set") request.clear_values();
      if (random() % 4 != 0) continue;
      *request.mutable_shared_keys() = region.At(512, request.keys().size());
      if (!request.values().empty())
        *request.mutable_shared_values() = region.At(1024, request.values_size() * 8);
      *request.mutable_found_output() = region.At(2048, 8);
      if (request.operation() == kFind) *request.mutable_values_output() = region.At(3072, 64);
      request.clear_keys();
      request.clear_values();
    }
    seeds.push_back(Seed(options, requests));
  }
  return seeds;
}

}  // namespace hashmesh::test
