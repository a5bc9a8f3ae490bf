// The bytes of a data folder, which docs/indexes.md describes. What a release has written must open in every
// later one, so nothing here may change: a new layout is a new version, read beside this one.
#pragma once

#include <absl/status/status.h>

#include <array>
#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

#include "device/table/entry.h"

namespace hashmesh::server::store {

inline constexpr uint32_t kFormatVersion = 1;

enum class FileKind : uint32_t { kManifest = 1, kSegment = 2 };

// How each file begins, in every version.
struct Preamble {
  std::array<char, 8> magic = {'h', 'a', 's', 'h', 'm', 'e', 's', 'h'};
  uint32_t version = kFormatVersion;
  FileKind kind;

  // Fails unless this release can read it as a file of that kind.
  [[nodiscard]] absl::Status Check(FileKind expected, const std::string& path) const;
};

// The segments' ids follow, then the name, and then a checksum of all that came before.
struct ManifestHeader {
  Preamble preamble{.kind = FileKind::kManifest};
  uint16_t keys_only;
  uint16_t name_bytes;
  uint32_t segments;
};

// It is rewritten in place after each sync, and lies in one sector, so it is never torn.
struct SegmentHeader {
  Preamble preamble{.kind = FileKind::kSegment};
  // All before this offset had been synced when the header was written. A bad frame there is damage; one
  // beyond it is a torn tail.
  uint64_t synced_bytes;
  uint64_t checksum;

  [[nodiscard]] uint64_t Checksum(uint64_t segment) const;
};

// `entries` of device::IndexEntry follow.
struct FrameHeader {
  static constexpr uint32_t kRemoved = 1;
  static constexpr uint32_t kEndsTurn = 2;

  uint32_t entries;
  uint32_t flags;
  uint64_t checksum;

  // It covers the frame's place too, so that no frame passes for one elsewhere.
  [[nodiscard]] uint64_t Checksum(uint64_t segment, uint64_t offset, const device::IndexEntry* payload) const;
};

// No frame shares a page with the header.
inline constexpr uint64_t kFirstFrameOffset = 4096;
inline constexpr uint32_t kMaxFrameEntries = 16 * 1024;

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Preamble) == 16 && sizeof(ManifestHeader) == 24 && sizeof(SegmentHeader) == 32 &&
              sizeof(FrameHeader) == 16);
static_assert(sizeof(device::IndexEntry) == 48 && offsetof(device::IndexEntry, value) == 32 &&
              offsetof(device::IndexEntry, tag) == 40);

// What one turn's entries take as frames.
constexpr uint64_t FramedBytes(uint64_t entries) {
  return entries * sizeof(device::IndexEntry) +
         (entries + kMaxFrameEntries - 1) / kMaxFrameEntries * sizeof(FrameHeader);
}

uint64_t Checksum(const void* bytes, size_t size, uint64_t seed = 0);

// DedupSpec::replay for a `replay_id`: 0 only for an empty one. Stored tags are made from it.
uint64_t ReplayNumber(std::string_view id);

// Segments and index folders are named after random ids.
uint64_t NewId();
std::string IdText(uint64_t id);
std::string SegmentPath(const std::string& folder, uint64_t id);

absl::Status Damaged(const std::string& path, const std::string& how);

}  // namespace hashmesh::server::store
