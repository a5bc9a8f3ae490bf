// What a power cut and a bad disk can do to a segment, byte by byte.
#include <gmock/gmock.h>

#include "server/store/segment_reader.h"
#include "server/store/segment_writer.h"
#include "tests/support/back_ends.h"
#include "tests/support/scratch_folder.h"

namespace hashmesh::test {
namespace {

using server::store::FramedBytes;
using server::store::kFirstFrameOffset;
using server::store::kMaxFrameEntries;
using server::store::SegmentHeader;
using server::store::SegmentWriter;

class Segment : public ::testing::Test {
 protected:
  // Entries' values count up through the segment.
  void Write(size_t count) {
    std::vector<device::IndexEntry> entries(count);
    for (device::IndexEntry& entry : entries) {
      memset(&entry, 0xab, sizeof(entry));
      entry.value = written_++;
    }
    ASSERT_OK(writer_.Write(entries, /*removed=*/false));
  }

  // How many entries a segment of these bytes gives.
  absl::StatusOr<uint64_t> Count(const std::string& bytes) {
    WriteWholeFile(path_, bytes);
    uint64_t count = 0;
    const auto end =
        server::store::ReadSegment(folder_.path(), writer_.id(), [&](auto entries, bool /*removed*/) {
          for (const device::IndexEntry& entry : entries) EXPECT_EQ(entry.value, count++);
          return absl::OkStatus();
        });
    if (!end.ok()) return end.status();
    end_ = *end;
    return count;
  }

  const ScratchFolder folder_;
  SegmentWriter writer_ = SegmentWriter::Create(folder_.path()).value();
  const std::string path_ = server::store::SegmentPath(folder_.path(), writer_.id());
  uint64_t written_ = 0;
  uint64_t end_ = 0;
};

TEST_F(Segment, DropsATailThatIsTornAtAnyLengthWithOrWithoutZerosAfterIt) {
  Write(2);
  ASSERT_OK(writer_.Sync());
  const uint64_t synced = writer_.size_bytes();
  Write(3);
  Write(4);
  const std::string whole = ReadWholeFile(path_);
  for (size_t size = synced; size <= whole.size(); ++size) {
    const uint64_t expected = size == whole.size() ? 9 : size >= synced + FramedBytes(3) ? 5 : 2;
    EXPECT_EQ(Count(whole.substr(0, size)).value_or(0), expected) << size;
    EXPECT_EQ(Count(whole.substr(0, size) + std::string(4096, 0)).value_or(0), expected) << size;
  }
}

TEST_F(Segment, DropsAWholeTurnThatLacksASectorAndNeverRevivesTheTurnsAfterIt) {
  Write(2);
  ASSERT_OK(writer_.Sync());
  Write(kMaxFrameEntries + 100);
  const uint64_t lost_sector = (writer_.size_bytes() / 512 - 1) * 512;
  Write(5);
  ASSERT_EQ(Count(ReadWholeFile(path_).replace(lost_sector, 512, 512, 0)).value_or(0), 2);

  // A new turn of the same size puts the next frame just where the stale one was.
  writer_ = SegmentWriter::Resume(folder_.path(), writer_.id(), end_).value();
  written_ = 2;
  Write(kMaxFrameEntries + 100);
  EXPECT_EQ(Count(ReadWholeFile(path_)).value_or(0), written_);
}

TEST_F(Segment, RefusesAChangeToAnySyncedByteAndAnyLossOfThem) {
  Write(2);
  Write(3);
  ASSERT_OK(writer_.Sync());
  const std::string whole = ReadWholeFile(path_);
  for (size_t offset = 0; offset < whole.size(); ++offset) {
    if (offset == sizeof(SegmentHeader)) offset = kFirstFrameOffset;
    std::string flipped = whole;
    flipped[offset] ^= 1;
    const std::string cut = whole.substr(0, offset);
    for (const std::string& bytes : {flipped, cut, cut + std::string(8192, 0)}) {
      EXPECT_THAT(Count(bytes).status().ToString(), ::testing::HasSubstr(path_)) << offset;
    }
  }
}

}  // namespace
}  // namespace hashmesh::test
