#include "device/host/arena.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "device/backend.h"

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

TEST(Arena, GivesBackThePagesOfALargePieceAndLeavesItsNeighboursWhole) {
  const size_t size = Arena::kLargePieceBytes + 12'345;
  const auto memory = MakeBackend(Device::kCpu, 1).value()->AllocateDevice(2 * size).value();
  const auto arena = std::make_shared<Arena>(Buffer{memory, 2 * size}, /*pageable=*/true);
  std::array pieces = {arena->Allocate(1000), arena->Allocate(size), arena->Allocate(1000)};
  for (const Buffer& piece : pieces) std::fill_n(piece.data.get(), piece.size, 1);
  pieces[1] = {};

  std::vector<uint8_t> resident(size / getpagesize() + 1);
  ASSERT_EQ(mincore(memory.get(), size, resident.data()), 0);
  EXPECT_LT(std::ranges::count(resident, 1), resident.size() / 8);
  for (const Buffer& piece : pieces)
    EXPECT_EQ(std::count(piece.data.get(), piece.data.get() + piece.size, 1), piece.size);
}

}  // namespace
}  // namespace hashmesh::device
