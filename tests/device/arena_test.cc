#include "device/host/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace hashmesh::device {
namespace {

TEST(Arena, NeverOverlapsPiecesAndIsWholeAgainOnceTheyAreFreed) {
  const size_t size = 1 << 20;
  const auto arena = std::make_shared<Arena>(AllocateHeap(size));
  std::mt19937 random(1);
  std::vector<std::pair<Buffer, uint8_t>> pieces;
  for (int step = 0; step < 3000; ++step) {
    const Buffer piece = arena->Allocate(random() % 20'000);
    if (piece.data != nullptr) {
      std::fill_n(piece.data.get(), piece.size, step);
      pieces.emplace_back(piece, step);
      continue;
    }
    std::swap(pieces[random() % pieces.size()], pieces.back());
    const auto& [freed, mark] = pieces.back();
    ASSERT_EQ(std::count(freed.data.get(), freed.data.get() + freed.size, mark), freed.size);
    pieces.pop_back();
  }
  pieces.clear();
  EXPECT_EQ(arena->Fill().used_bytes, 0);
  EXPECT_NE(arena->Allocate(size).data, nullptr);
  EXPECT_EQ(arena->Allocate(size + 1).data, nullptr);
}

}  // namespace
}  // namespace hashmesh::device
