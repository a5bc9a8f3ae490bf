#include "server/store/segment_reader.h"

#include <fcntl.h>

#include "common/status.h"
#include "server/store/file.h"
#include "server/store/format.h"

namespace hashmesh::server::store {
namespace {

struct FrameReader {
  const File& file;
  uint64_t id;
  uint64_t file_bytes;
  // The last frame read.
  FrameHeader header{};
  std::vector<device::IndexEntry> entries;

  // Returns whether there is a sound frame at `offset`, and if so moves it past that.
  absl::StatusOr<bool> Read(uint64_t& offset) {
    if (offset + sizeof(header) > file_bytes) return false;
    HASHMESH_TRY(file.Read(offset, &header, sizeof(header)));
    const uint64_t end = offset + FramedBytes(header.entries);
    if (header.entries == 0 || header.entries > kMaxFrameEntries || end > file_bytes) return false;
    entries.resize(header.entries);
    HASHMESH_TRY(file.Read(offset + sizeof(header), entries.data(), std::span(entries).size_bytes()));
    if (header.checksum != header.Checksum(id, offset, entries.data())) return false;
    offset = end;
    return true;
  }

  // Beyond what was synced, sectors may have reached the disk in any order. So sound frames after a bad one
  // mean nothing, and nobody was told of them.
  absl::StatusOr<uint64_t> FindEnd(uint64_t synced_bytes) {
    uint64_t end = synced_bytes;
    for (uint64_t offset = end;;) {
      HASHMESH_ASSIGN_OR_RETURN(const bool sound, Read(offset));
      if (!sound) return end;
      if ((header.flags & FrameHeader::kEndsTurn) != 0) end = offset;
    }
  }
};

}  // namespace

absl::StatusOr<uint64_t> ReadSegment(const std::string& folder, uint64_t id, const FrameVisitor& visit) {
  HASHMESH_ASSIGN_OR_RETURN(const File file, File::Open(SegmentPath(folder, id), O_RDONLY));
  SegmentHeader header{};
  HASHMESH_TRY(file.Read(0, &header, sizeof(header)));
  HASHMESH_TRY(header.preamble.Check(FileKind::kSegment, file.path()));
  if (header.checksum != header.Checksum(id)) return Damaged(file.path(), "its header fails its checksum");
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size < header.synced_bytes)
    return Damaged(file.path(), absl::StrCat("it has ", size, " of its ", header.synced_bytes, " bytes"));

  FrameReader frames{file, id, size};
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t end, frames.FindEnd(header.synced_bytes));
  for (uint64_t offset = kFirstFrameOffset; offset < end;) {
    HASHMESH_ASSIGN_OR_RETURN(const bool sound, frames.Read(offset));
    if (!sound)
      return Damaged(file.path(), absl::StrCat("the frame at byte ", offset, " fails its checksum"));
    HASHMESH_TRY(visit(frames.entries, (frames.header.flags & FrameHeader::kRemoved) != 0));
  }
  return end;
}

}  // namespace hashmesh::server::store
