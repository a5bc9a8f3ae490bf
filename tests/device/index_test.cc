// The table behind an index, through the engine.
#include <cstring>
#include <map>
#include <random>

#include "tests/device/engine_fixture.h"

namespace hashmesh::test {
namespace {

using device::IndexOp;

// Keys that share 24 bytes.
std::string KeyOf(uint64_t number) {
  return std::string(24, 'k') + std::string(reinterpret_cast<char*>(&number), 8);
}

class Table : public EngineTest {
 protected:
  struct Reply {
    std::string found;
    std::vector<uint64_t> values;
    std::vector<device::IndexEntry> entries;
    std::optional<uint64_t> cursor;
    absl::Status status;
  };

  void TearDown() override { index_.reset(); }

  Reply Apply(IndexOp op, const std::vector<uint64_t>& numbers, const std::vector<uint64_t>& values = {},
              uint64_t cursor = 0) {
    if (index_ == nullptr) index_ = engine_->CreateIndex();
    Messages keys;
    for (const uint64_t number : numbers) keys.push_back(KeyOf(number));
    device::IndexRequest request{.op = op, .values = engine_->Allocate(values.size() * 8), .cursor = cursor};
    std::ranges::copy(values, request.values.As<uint64_t>());
    device::Batch batch = MakeBatch(keys);
    batch.marks = std::make_shared<device::Marks>(device::Marks{.index_request = request});
    const auto stream = Open({device::IndexSpec{index_}});
    stream->Submit(batch);
    Reply reply;
    EXPECT_TRUE(Eventually([&] {
      stream->Advance();
      const bool idle = stream->Idle();
      while (const auto answer = stream->Take()) {
        if (answer->marks != nullptr) Add(*answer->marks->index_results, reply);
      }
      return idle;
    }));
    reply.status = stream->status();
    return reply;
  }

  static void Add(const device::IndexResults& results, Reply& reply) {
    const auto append = []<class T>(std::vector<T>& to, const device::Buffer& from) {
      to.insert(to.end(), from.As<T>(), from.As<T>() + from.size / sizeof(T));
    };
    reply.found.append(results.found.As<char>(), results.found.size);
    append(reply.values, results.values);
    append(reply.entries, results.entries);
    reply.cursor = results.cursor;
  }

  static void ApplyToModel(IndexOp op, uint64_t key, uint64_t value, std::map<uint64_t, uint64_t>& model,
                           Reply& expected) {
    const bool there = model.contains(key);
    expected.found += there ? '\1' : '\0';
    if (op == IndexOp::kFind) expected.values.push_back(there ? model[key] : 0);
    if (op == IndexOp::kRestore || op == (there ? IndexOp::kUpdate : IndexOp::kInsert)) model[key] = value;
    if (RemovesKeys(op)) model.erase(key);
  }

  void ExpectScanToGive(std::map<uint64_t, uint64_t> model) {
    for (std::optional<uint64_t> cursor = 0; cursor;) {
      const Reply reply = Apply(IndexOp::kScan, {}, {}, *cursor);
      for (const device::IndexEntry& entry : reply.entries) {
        uint64_t number = 0;
        memcpy(&number, entry.key + 24, sizeof(number));
        ASSERT_TRUE(model.contains(number));
        EXPECT_EQ(model.extract(number).mapped(), entry.value);
      }
      cursor = reply.cursor;
    }
    EXPECT_TRUE(model.empty());
  }

  static std::vector<uint64_t> Range(uint64_t first, uint64_t count) {
    std::vector<uint64_t> numbers(count);
    for (uint64_t& number : numbers) number = first++;
    return numbers;
  }

  std::shared_ptr<device::Index> index_;
};
HASHMESH_TEST_BACK_ENDS(Table);

TEST_P(Table, ActsAsAMapThatTakesEachKeyInTurnWhileItGrows) {
  std::mt19937_64 random(1);
  std::map<uint64_t, uint64_t> model;
  for (int step = 0; step < 120; ++step) {
    const auto op = static_cast<IndexOp>(step % 3 == 1 ? 1 : random() % 6);
    const uint64_t range = uint64_t{1} << random() % (kSanitized ? 14 : 19);
    std::vector<uint64_t> keys(random() % (kSanitized ? 2000 : 20'000) >> random() % 3 * 5);
    std::vector<uint64_t> values;
    Reply expected;
    for (uint64_t& key : keys) {
      key = random() % range;
      const uint64_t value = values.emplace_back(random());
      ApplyToModel(op, key, value, model, expected);
    }
    const Reply reply = Apply(op, keys, values);
    ASSERT_OK(reply.status);
    ASSERT_TRUE(op == IndexOp::kRestore || reply.found == expected.found) << "step " << step;
    ASSERT_TRUE(reply.values == expected.values) << "step " << step;
    ASSERT_EQ(index_->ReadStats().keys, model.size());
  }
  ExpectScanToGive(model);
}

TEST_P(Table, ReusesWhatRemovedKeysLeave) {
  const uint64_t count = kSanitized ? 50'000 : 200'000;  // Enough to split buckets.
  uint64_t memory_bytes = 0;
  for (uint64_t lap = 0; lap < 8; ++lap) {
    EXPECT_TRUE(Apply(IndexOp::kInsert, Range(lap * count, count)).found == std::string(count, '\0'));
    if (lap == 0) memory_bytes = index_->ReadStats().memory_bytes;
    EXPECT_TRUE(Apply(IndexOp::kRemove, Range(lap * count, count)).found == std::string(count, '\1'));
  }
  EXPECT_LT(index_->ReadStats().memory_bytes, memory_bytes + memory_bytes / 4);
}

TEST_P(Table, StaysWholeAndUsableWhenItCannotGrow) {
  constexpr uint64_t kTurn = 1000;  // A larger batch may take several.
  options_.device_bytes = size_t{8} << 20;
  Restart();
  uint64_t held = 0;
  Reply reply;
  while ((reply = Apply(IndexOp::kInsert, Range(held, kTurn), Range(held, kTurn))).status.ok()) held += kTurn;
  EXPECT_TRUE(absl::IsResourceExhausted(reply.status)) << reply.status;
  EXPECT_EQ(index_->ReadStats().keys, held);
  for (uint64_t first = 0; first < held; first += kTurn)
    EXPECT_TRUE(Apply(IndexOp::kFind, Range(first, kTurn)).values == Range(first, kTurn));
  EXPECT_EQ(Apply(IndexOp::kFind, Range(held, kTurn)).found, std::string(kTurn, '\0'));
  EXPECT_OK(Apply(IndexOp::kRemove, Range(0, kTurn)).status);
  EXPECT_OK(Apply(IndexOp::kInsert, Range(held, kTurn)).status);
}

}  // namespace
}  // namespace hashmesh::test
