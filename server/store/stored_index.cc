#include "server/store/stored_index.h"

#include "common/status.h"
#include "server/store/segment_reader.h"
#include "server/store/table_link.h"

namespace hashmesh::server::store {
namespace {

absl::Status MakeEmptyIndex(const std::string& folder, Manifest manifest) {
  HASHMESH_TRY(MakeFolder(folder));
  HASHMESH_ASSIGN_OR_RETURN(const SegmentWriter segment, SegmentWriter::Create(folder));
  manifest.segments = {segment.id()};
  return manifest.Write(folder);
}

}  // namespace

absl::StatusOr<std::shared_ptr<StoredIndex>> StoredIndex::Create(device::Engine& engine,
                                                                 const std::string& folder,
                                                                 const std::string& name, bool keys_only) {
  const std::string scrap = folder + kScrapSuffix;
  const auto create = [&]() -> absl::StatusOr<std::shared_ptr<StoredIndex>> {
    HASHMESH_TRY(MakeEmptyIndex(scrap, {name, keys_only}));
    HASHMESH_TRY(Rename(scrap, folder));
    HASHMESH_TRY(SyncFolder(ParentOf(folder)));
    return Open(engine, folder);
  };
  absl::StatusOr<std::shared_ptr<StoredIndex>> index = create();
  if (!index.ok()) {
    Rename(folder, scrap).IgnoreError();
    Remove(scrap).IgnoreError();
  }
  return index;
}

absl::StatusOr<std::shared_ptr<StoredIndex>> StoredIndex::Open(device::Engine& engine,
                                                               const std::string& folder) {
  HASHMESH_ASSIGN_OR_RETURN(const Manifest manifest, Manifest::Read(folder));
  std::shared_ptr<StoredIndex> index(new StoredIndex(engine, folder, manifest));
  const absl::Status status = index->Recover(manifest.segments);
  if (status.ok()) return index;
  return Annotate("index '" + manifest.name + "'", status);
}

StoredIndex::StoredIndex(device::Engine& engine, std::string folder, const Manifest& manifest)
    : engine_(engine),
      name_(manifest.name),
      keys_only_(manifest.keys_only),
      table_(engine.CreateIndex(log_)),
      folder_(std::move(folder)) {}

StoredIndex::~StoredIndex() { log_->Stop(absl::UnavailableError("the daemon is stopping")); }

absl::Status StoredIndex::Recover(const std::vector<uint64_t>& segments) {
  TableLink link(engine_, table_);
  std::vector<uint64_t> ends;
  for (const uint64_t id : segments) {
    HASHMESH_ASSIGN_OR_RETURN(const uint64_t end, ReadSegment(folder_, id, [&](auto entries, bool removed) {
                                return link.Restore(entries, removed);
                              }));
    ends.push_back(end);
  }
  HASHMESH_TRY(link.Flush());

  HASHMESH_TRY(SweepSegments(folder_));
  // Any of them may have been the log's when the daemon died, and hold turns that only the kernel has yet.
  for (size_t i = 0; i < segments.size(); ++i) {
    HASHMESH_ASSIGN_OR_RETURN(SegmentWriter segment, SegmentWriter::Resume(folder_, segments[i], ends[i]));
    if (i + 1 == segments.size()) {
      log_->Start(std::move(segment));
    } else {
      sealed_bytes_ += ends[i];
    }
  }
  return absl::OkStatus();
}

StoreStats StoredIndex::ReadStats() const {
  LogStats log = log_->ReadStats();
  return {sealed_bytes_ + log.segment_bytes, compactions_, std::move(log)};
}

bool StoredIndex::WantsCompaction(uint64_t min_garbage_bytes) const {
  const StoreStats stats = ReadStats();
  const uint64_t live_bytes = 2 * kFirstFrameOffset + FramedBytes(table_->ReadStats().keys);
  return stats.log.status.ok() && stats.disk_bytes > live_bytes + std::max(live_bytes, min_garbage_bytes);
}

absl::Status StoredIndex::Compact() {
  const std::scoped_lock lock(folder_mutex_);
  if (!compacts_ || scrapped_) return absl::OkStatus();
  absl::Status status = Rewrite();
  status.Update(SweepSegments(folder_));
  return status;
}

// Every change in the old segments is in the table before the scan begins. Whatever changes during the scan
// is in the new log, which is replayed after the copy, so it does not matter which of those the scan sees.
absl::Status StoredIndex::Rewrite() {
  HASHMESH_ASSIGN_OR_RETURN(SegmentWriter copy, SegmentWriter::Create(folder_));
  HASHMESH_TRY(copy.Allocate(FramedBytes(table_->ReadStats().keys)));
  HASHMESH_ASSIGN_OR_RETURN(SegmentWriter next, SegmentWriter::Create(folder_));
  HASHMESH_ASSIGN_OR_RETURN(Manifest manifest, Manifest::Read(folder_));
  manifest.segments.push_back(next.id());
  HASHMESH_TRY(manifest.Write(folder_));
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t left_bytes, log_->Switch(std::move(next)));
  sealed_bytes_ += left_bytes;

  TableLink link(engine_, table_);
  for (std::optional<uint64_t> cursor = 0; cursor;) {
    if (!compacts_) return absl::OkStatus();
    HASHMESH_ASSIGN_OR_RETURN(const device::IndexResults scan, link.Scan(*cursor));
    HASHMESH_TRY(copy.Write(EntriesOf(scan.entries), /*removed=*/false));
    cursor = scan.cursor;
  }
  HASHMESH_TRY(copy.Seal());
  manifest.segments = {copy.id(), manifest.segments.back()};
  HASHMESH_TRY(manifest.Write(folder_));
  sealed_bytes_ = copy.size_bytes();
  ++compactions_;
  return absl::OkStatus();
}

absl::Status StoredIndex::Drop(const absl::Status& reason) {
  const bool compacted = compacts_.exchange(false);
  const std::scoped_lock lock(folder_mutex_);
  compacts_ = compacted;
  const std::string scrap = folder_ + kScrapSuffix;
  if (!scrapped_) HASHMESH_TRY(Rename(folder_, scrap));
  scrapped_ = true;
  log_->Stop(reason);
  HASHMESH_TRY(SyncFolder(ParentOf(folder_)));
  // The index is gone, and the next start deletes whatever this leaves.
  Remove(scrap).IgnoreError();
  return absl::OkStatus();
}

}  // namespace hashmesh::server::store
