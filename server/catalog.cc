#include "server/catalog.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "server/compactor.h"

namespace hashmesh::server {
namespace {

// Protobuf has seen to it that the name is UTF-8.
absl::Status CheckName(const char* field, const std::string& name) {
  if (name.empty() || name.size() > kMaxIndexNameBytes)
    return Invalid(field, ": a name has from 1 to ", kMaxIndexNameBytes, " bytes");
  uint8_t before = 0;
  for (const uint8_t byte : name) {
    if (byte < 0x20 || byte == 0x7f || (before == 0xc2 && byte < 0xa0))
      return Invalid(field, ": a name has no control characters");
    before = byte;
  }
  return absl::OkStatus();
}

absl::Status AboutDataDir(const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(absl::IsUnavailable(status) ? absl::StatusCode::kFailedPrecondition
                                                                : status.code(),
                                    absl::StrCat("--data-dir: ", status.message()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Catalog>> Catalog::Open(device::Engine& engine, const DataOptions& options,
                                                       const Limits& limits) {
  std::unique_ptr<Catalog> catalog(new Catalog(engine, options, limits));
  if (options.dir.empty() || (options.on_demand && !store::DataDir::HoldsIndexes(options.dir)))
    return catalog;
  const absl::Status status = catalog->OpenDataDir();
  if (options.on_demand && absl::IsUnavailable(status)) {
    catalog->why_unloaded_ = absl::StrCat("; no durable index is loaded, because ", status.message());
    spdlog::warn("starting without durable indexes, because {}", std::string(status.message()));
    return catalog;
  }
  HASHMESH_TRY(AboutDataDir(status));
  return catalog;
}

Catalog::Catalog(device::Engine& engine, DataOptions options, const Limits& limits)
    : engine_(engine), options_(std::move(options)), limits_(limits) {}

Catalog::~Catalog() = default;

absl::Status Catalog::OpenDataDir() {
  if (options_.dir.empty()) return absl::FailedPreconditionError("a durable index needs one");
  HASHMESH_ASSIGN_OR_RETURN(store::DataDir data_dir, store::DataDir::Open(options_.dir));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<std::string> folders, data_dir.IndexFolders());
  std::map<std::string, std::shared_ptr<store::StoredIndex>> loaded;
  for (const std::string& folder : folders) {
    HASHMESH_ASSIGN_OR_RETURN(const std::shared_ptr<store::StoredIndex> index,
                              store::StoredIndex::Open(engine_, folder));
    const std::string& name = index->name();
    if (entries_.contains(name) || !loaded.emplace(name, index).second)
      return absl::FailedPreconditionError(absl::StrCat(folder, " holds a second index named '", name, "'"));
    spdlog::info("index '{}' has {} keys, in {}", name, index->table()->ReadStats().keys, folder);
  }
  data_dir_ = std::move(data_dir);
  compactor_ = std::make_unique<Compactor>(options_.min_garbage_bytes);
  for (const auto& [name, index] : loaded) Add(index);
  const std::scoped_lock lock(mutex_);
  why_unloaded_.clear();
  return absl::OkStatus();
}

void Catalog::Add(const std::shared_ptr<store::StoredIndex>& stored) {
  compactor_->Watch(stored);
  const std::scoped_lock lock(mutex_);
  entries_.emplace(stored->name(), Entry{stored->table(), stored->keys_only(), stored});
}

absl::Status Catalog::Create(const std::string& name, bool ephemeral, bool keys_only) {
  HASHMESH_TRY(CheckName("name", name));
  if (limits_.indexes == 0) return absl::FailedPreconditionError("indexes are off (--max-indexes is 0)");
  const std::scoped_lock change(change_mutex_);
  if (!ephemeral && !data_dir_) HASHMESH_TRY(AboutDataDir(OpenDataDir()));
  if (entries_.contains(name))
    return absl::AlreadyExistsError("name: there is an index named '" + name + "'");
  if (entries_.size() >= limits_.indexes)
    return Exhausted("there are ", entries_.size(), " indexes already (--max-indexes)");
  if (ephemeral) {
    const std::scoped_lock lock(mutex_);
    entries_.emplace(name, Entry{engine_.CreateIndex(), keys_only});
    return absl::OkStatus();
  }
  HASHMESH_ASSIGN_OR_RETURN(
      const auto stored, store::StoredIndex::Create(engine_, data_dir_->NewIndexFolder(), name, keys_only));
  Add(stored);
  return absl::OkStatus();
}

absl::Status Catalog::Drop(const std::string& name) {
  const std::scoped_lock change(change_mutex_);
  HASHMESH_TRY(Find("name", name));
  Entry entry = entries_.at(name);
  if (entry.stored != nullptr) HASHMESH_TRY(entry.stored->Drop(IndexDropped()));
  entry.table->Close(IndexDropped());
  {
    const std::scoped_lock lock(mutex_);
    entries_.erase(name);
  }
  entry.dropped.request_stop();
  return absl::OkStatus();
}

absl::StatusOr<IndexHandle> Catalog::Find(const char* field, const std::string& name) const {
  HASHMESH_TRY(CheckName(field, name));
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end())
    return absl::NotFoundError(absl::StrCat(field, ": there is no index named '", name, "'", why_unloaded_));
  const Entry& entry = found->second;
  return IndexHandle{entry.table, entry.keys_only, entry.dropped.get_token()};
}

std::vector<IndexReport> Catalog::List() const {
  const std::scoped_lock lock(mutex_);
  std::vector<IndexReport> reports;
  for (const auto& [name, entry] : entries_) {
    reports.push_back({name, entry.keys_only, entry.table->ReadStats()});
    if (entry.stored != nullptr) reports.back().store = entry.stored->ReadStats();
  }
  return reports;
}

}  // namespace hashmesh::server
