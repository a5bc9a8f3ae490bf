// A daemon's indexes, by name. It must be destroyed after the calls that use it, and before its engine.
//
// Any thread may call it. `Find` and `List` never block. `Create` and `Drop` block on the disk and on each
// other, and must not be called from within a stream.
#pragma once

#include <map>
#include <mutex>
#include <stop_token>

#include "device/engine.h"
#include "server/data_options.h"
#include "server/limits.h"
#include "server/store/data_dir.h"
#include "server/store/stored_index.h"

namespace hashmesh::server {

class Compactor;

struct IndexHandle {
  std::shared_ptr<device::Index> table;
  bool keys_only = false;
  std::stop_token dropped;
};

struct IndexReport {
  std::string name;
  bool keys_only = false;
  device::IndexStats table;
  std::optional<store::StoreStats> store;  // Unless it is ephemeral.
};

// What the calls that were using an index end with.
inline absl::Status IndexDropped() { return absl::NotFoundError("the index was dropped"); }

class Catalog {
 public:
  // Loads every durable index, or fails with the name of the file at fault.
  static absl::StatusOr<std::unique_ptr<Catalog>> Open(device::Engine& engine, const DataOptions& options,
                                                       const Limits& limits);
  ~Catalog();

  absl::Status Create(const std::string& name, bool ephemeral, bool keys_only);
  absl::Status Drop(const std::string& name);

  // An error's message begins with `field`.
  absl::StatusOr<IndexHandle> Find(const char* field, const std::string& name) const;
  [[nodiscard]] std::vector<IndexReport> List() const;

 private:
  struct Entry {
    std::shared_ptr<device::Index> table;
    bool keys_only = false;
    std::shared_ptr<store::StoredIndex> stored;
    std::stop_source dropped;
  };

  Catalog(device::Engine& engine, DataOptions options, const Limits& limits);

  absl::Status OpenDataDir();
  void Add(const std::shared_ptr<store::StoredIndex>& stored);

  device::Engine& engine_;
  const DataOptions options_;
  const Limits& limits_;

  std::mutex change_mutex_;  // Guards the folder, and is taken first.
  std::optional<store::DataDir> data_dir_;

  // Changing these takes both mutexes, and reading them either.
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::string why_unloaded_;  // If the folder holds indexes that this daemon could not have.

  std::unique_ptr<Compactor> compactor_;
};

}  // namespace hashmesh::server
