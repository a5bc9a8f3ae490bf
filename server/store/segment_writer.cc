#include "server/store/segment_writer.h"

#include <fcntl.h>

#include <algorithm>

#include "common/status.h"

namespace hashmesh::server::store {
namespace {

// The disk writes each stretch of this size while the next is checksummed and copied.
constexpr uint64_t kStretchBytes = uint64_t{2} << 20;

}  // namespace

absl::StatusOr<SegmentWriter> SegmentWriter::Create(const std::string& folder) {
  return Open(folder, NewId(), kFirstFrameOffset, O_CREAT | O_EXCL);
}

absl::StatusOr<SegmentWriter> SegmentWriter::Resume(const std::string& folder, uint64_t id, uint64_t end) {
  return Open(folder, id, end, 0);
}

absl::StatusOr<SegmentWriter> SegmentWriter::Open(const std::string& folder, uint64_t id, uint64_t end,
                                                  int flags) {
  HASHMESH_ASSIGN_OR_RETURN(File file, File::Open(SegmentPath(folder, id), O_RDWR | flags));
  SegmentWriter writer(std::move(file), id, end);
  HASHMESH_TRY(writer.Seal());
  return writer;
}

absl::Status SegmentWriter::Allocate(uint64_t bytes) {
  if (bytes <= spare_bytes()) return absl::OkStatus();
  absl::Status status = file_.Allocate(allocated_, bytes - spare_bytes());
  if (status.ok()) {
    allocated_ = end_ + bytes;
  } else {
    file_.Truncate(allocated_).IgnoreError();  // It may have taken all that the disk had left.
  }
  return status;
}

absl::Status SegmentWriter::Write(std::span<const device::IndexEntry> entries, bool removed) {
  while (!entries.empty()) {
    const auto frame = entries.first(std::min<size_t>(entries.size(), kMaxFrameEntries));
    entries = entries.subspan(frame.size());
    FrameHeader header{
        .entries = static_cast<uint32_t>(frame.size()),
        .flags = (removed ? FrameHeader::kRemoved : 0) | (entries.empty() ? FrameHeader::kEndsTurn : 0)};
    header.checksum = header.Checksum(id_, end_, frame.data());
    HASHMESH_TRY(file_.Write(end_, &header, sizeof(header)));
    HASHMESH_TRY(file_.Write(end_ + sizeof(header), frame.data(), frame.size_bytes()));
    end_ += FramedBytes(frame.size());
    allocated_ = std::max(allocated_, end_);
    if (const uint64_t whole = end_ / kStretchBytes * kStretchBytes; whole > started_) {
      file_.StartSync(started_, whole - started_);
      started_ = whole;
    }
  }
  return absl::OkStatus();
}

// The header reaches the disk with the next sync at the latest. Until then the old one understates, which
// loses nothing.
absl::Status SegmentWriter::Sync() {
  HASHMESH_TRY(file_.Sync());
  synced_ = started_ = end_;
  SegmentHeader header{.synced_bytes = synced_};
  header.checksum = header.Checksum(id_);
  return file_.Write(0, &header, sizeof(header));
}

absl::Status SegmentWriter::Seal() {
  allocated_ = end_;
  HASHMESH_TRY(file_.Truncate(end_));
  HASHMESH_TRY(Sync());
  return file_.Sync();
}

void SegmentWriter::Abandon() { file_.Truncate(synced_).IgnoreError(); }

}  // namespace hashmesh::server::store
