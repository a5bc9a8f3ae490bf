#include "device/host/arena.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "tests/support/back_ends.h"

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

class PageableArena : public ::testing::Test {
 protected:
  static constexpr size_t kLarge = Arena::kLargePieceBytes + 12'345;

  const Backend::Memory memory_ = MakeBackend(Device::kCpu, 1).value()->AllocateDevice(3 * kLarge).value();
  const std::shared_ptr<Arena> arena_ =
      std::make_shared<Arena>(Buffer{memory_, 3 * kLarge}, /*pageable=*/true);
};

TEST_F(PageableArena, PutsALargePieceWhereTheLastOfItsSizeWasUntilTheRoomIsNeeded) {
  const uint8_t* first = arena_->Allocate(kLarge).data.get();
  Buffer small = arena_->Allocate(1000);
  EXPECT_EQ(arena_->Allocate(kLarge - 1000).data.get(), first);
  small = {};
  EXPECT_EQ(arena_->Fill().used_bytes, 0);
  EXPECT_NE(arena_->Allocate(2 * kLarge + kLarge / 2).data, nullptr);
}

TEST_F(PageableArena, PutsNoLastingPieceBehindASpare) {
  ASSERT_NE(arena_->Allocate(kLarge).data, nullptr);
  const Buffer lasting = arena_->AllocateLasting(1000);
  EXPECT_NE(arena_->Allocate(2 * kLarge + kLarge / 2).data, nullptr);
}

TEST_F(PageableArena, GivesBackThePagesOfALargePieceAndLeavesItsNeighboursWhole) {
  std::array pieces = {arena_->Allocate(1000), arena_->Allocate(kLarge), arena_->Allocate(1000)};
  for (const Buffer& piece : pieces) std::fill_n(piece.data.get(), piece.size, 1);
  pieces[1] = {};
  std::vector<uint8_t> resident(kLarge / getpagesize() + 1);
  EXPECT_TRUE(test::Eventually([&] {
    return mincore(memory_.get(), kLarge, resident.data()) == 0 &&
           std::ranges::count(resident, 1) < std::ssize(resident) / 8;
  }));
  for (const Buffer& piece : pieces)
    EXPECT_EQ(std::count(piece.data.get(), piece.data.get() + piece.size, 1), piece.size);
}

}  // namespace
}  // namespace hashmesh::device
