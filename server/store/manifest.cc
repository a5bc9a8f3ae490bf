#include "server/store/manifest.h"

#include <fcntl.h>

#include <algorithm>

#include "common/status.h"
#include "server/store/file.h"
#include "server/store/format.h"

namespace hashmesh::server::store {
namespace {

std::string PathIn(const std::string& folder) { return folder + "/manifest"; }

std::string Serialize(const Manifest& manifest) {
  const ManifestHeader header{.keys_only = manifest.keys_only,
                              .name_bytes = static_cast<uint16_t>(manifest.name.size()),
                              .segments = static_cast<uint32_t>(manifest.segments.size())};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof(header));
  bytes.append(reinterpret_cast<const char*>(manifest.segments.data()), header.segments * sizeof(uint64_t));
  bytes += manifest.name;
  const uint64_t checksum = Checksum(bytes.data(), bytes.size());
  return bytes.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
}

}  // namespace

absl::StatusOr<Manifest> Manifest::Read(const std::string& folder) {
  HASHMESH_ASSIGN_OR_RETURN(const File file, File::Open(PathIn(folder), O_RDONLY));
  ManifestHeader header{};
  HASHMESH_TRY(file.Read(0, &header, sizeof(header)));
  HASHMESH_TRY(header.preamble.Check(FileKind::kManifest, file.path()));
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  const uint64_t name_offset = sizeof(header) + header.segments * sizeof(uint64_t);
  if (header.segments == 0 || size != name_offset + header.name_bytes + sizeof(uint64_t))
    return Damaged(file.path(), "its size is wrong");

  std::string bytes(size, '\0');
  HASHMESH_TRY(file.Read(0, bytes.data(), bytes.size()));
  Manifest manifest{bytes.substr(name_offset, header.name_bytes), header.keys_only != 0,
                    std::vector<uint64_t>(header.segments)};
  bytes.copy(reinterpret_cast<char*>(manifest.segments.data()), name_offset - sizeof(header), sizeof(header));
  if (Serialize(manifest) != bytes) return Damaged(file.path(), "it fails its checksum");
  return manifest;
}

absl::Status Manifest::Write(const std::string& folder) const {
  HASHMESH_ASSIGN_OR_RETURN(File file, File::Open(PathIn(folder) + ".tmp", O_WRONLY | O_CREAT | O_TRUNC));
  const std::string bytes = Serialize(*this);
  HASHMESH_TRY(file.Write(0, bytes.data(), bytes.size()));
  HASHMESH_TRY(file.Sync());
  // The segments' names must last before a manifest that lists them does.
  HASHMESH_TRY(SyncFolder(folder));
  HASHMESH_TRY(Rename(file.path(), PathIn(folder)));
  return SyncFolder(folder);
}

absl::Status SweepSegments(const std::string& folder) {
  // Or a power cut could bring back an older manifest than the one read here.
  HASHMESH_TRY(SyncFolder(folder));
  HASHMESH_ASSIGN_OR_RETURN(const Manifest manifest, Manifest::Read(folder));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
  for (const std::string& name : names) {
    const uint64_t id = std::strtoull(name.c_str(), nullptr, 16);
    const std::string path = absl::StrCat(folder, "/", name);
    if (path == SegmentPath(folder, id) && std::ranges::count(manifest.segments, id) == 0)
      HASHMESH_TRY(Remove(path));
  }
  return absl::OkStatus();
}

}  // namespace hashmesh::server::store
