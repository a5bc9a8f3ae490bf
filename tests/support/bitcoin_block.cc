#include "tests/support/bitcoin_block.h"

#include <utility>

namespace hashmesh::test {
namespace {

constexpr size_t kHeaderBytes = 80;

struct Reader {
  const std::string& bytes;
  size_t at;

  uint64_t LittleEndian(int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; ++i) value |= uint64_t{static_cast<uint8_t>(bytes.at(at++))} << (8 * i);
    return value;
  }

  uint64_t CompactSize() {
    const uint64_t first = LittleEndian(1);
    return first < 253 ? first : LittleEndian(2 << (first - 253));
  }

  // A counted list, whose items each have a script between two parts of fixed size. Returns the count.
  uint64_t SkipList(size_t before, size_t after) {
    const uint64_t count = CompactSize();
    for (uint64_t i = 0; i < count; ++i) {
      at += before;
      const uint64_t script = CompactSize();
      at += script + after;
    }
    return count;
  }

  std::string Take(size_t size) { return bytes.substr(std::exchange(at, at + size), size); }
};

}  // namespace

Messages TransactionsOf(const std::string& block) {
  Reader reader{block, kHeaderBytes};
  Messages transactions(reader.CompactSize());
  for (std::string& transaction : transactions) {
    transaction = reader.Take(4);
    const bool has_witnesses = block.at(reader.at) == 0;
    if (has_witnesses) reader.at += 2;
    const size_t start = reader.at;
    const uint64_t inputs = reader.SkipList(36, 4);
    reader.SkipList(8, 0);
    transaction += block.substr(start, reader.at - start);
    for (uint64_t i = 0; has_witnesses && i < inputs; ++i) reader.SkipList(0, 0);
    transaction += reader.Take(4);
  }
  return transactions;
}

}  // namespace hashmesh::test
