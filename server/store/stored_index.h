// A durable index: its folder, its log, and the table that they fill. It must be destroyed before its engine,
// and not from within a stream.
//
// Any thread may call it. All but the accessors block on the disk. A crash at any point leaves a folder that
// opens, with every change that was reported durable.
#pragma once

#include <atomic>

#include "device/engine.h"
#include "server/store/log.h"
#include "server/store/manifest.h"

namespace hashmesh::server::store {

struct StoreStats {
  uint64_t disk_bytes = 0;
  uint64_t compactions = 0;
  LogStats log;
};

class StoredIndex {
 public:
  // A folder that has this after its name is half made or half deleted.
  static constexpr const char* kScrapSuffix = ".tmp";

  static absl::StatusOr<std::shared_ptr<StoredIndex>> Create(device::Engine& engine,
                                                             const std::string& folder,
                                                             const std::string& name, bool keys_only);
  // It writes nothing unless all of the folder is sound and fits the device.
  static absl::StatusOr<std::shared_ptr<StoredIndex>> Open(device::Engine& engine, const std::string& folder);
  ~StoredIndex();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool keys_only() const { return keys_only_; }
  [[nodiscard]] const std::shared_ptr<device::Index>& table() const { return table_; }
  [[nodiscard]] StoreStats ReadStats() const;
  // Whether the segments hold more garbage than live entries, and at least this much.
  [[nodiscard]] bool WantsCompaction(uint64_t min_garbage_bytes) const;

  // Replaces the segments with a copy of the table, while streams go on using it. A failure loses nothing.
  absl::Status Compact();
  // Makes a compaction end soon, and later ones do nothing.
  void StopCompacting() { compacts_ = false; }

  // Deletes the folder, and fails later turns with `reason`. After a failure it may be called again.
  absl::Status Drop(const absl::Status& reason);

 private:
  StoredIndex(device::Engine& engine, std::string folder, const Manifest& manifest);

  absl::Status Recover(const std::vector<uint64_t>& segments);
  absl::Status Rewrite();

  device::Engine& engine_;
  const std::string name_;
  const bool keys_only_;
  const std::shared_ptr<Log> log_ = std::make_shared<Log>();
  const std::shared_ptr<device::Index> table_;
  const std::string folder_;

  std::mutex folder_mutex_;  // Held throughout a compaction or a drop.
  bool scrapped_ = false;    // Under it.
  std::atomic<bool> compacts_ = true;
  std::atomic<uint64_t> sealed_bytes_ = 0;  // Of the segments before the log's.
  std::atomic<uint64_t> compactions_ = 0;
};

}  // namespace hashmesh::server::store
