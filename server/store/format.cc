#include "server/store/format.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

#include "device/check.h"

namespace hashmesh::server::store {

absl::Status Preamble::Check(FileKind expected, const std::string& path) const {
  if (magic != Preamble{}.magic || kind != expected) return Damaged(path, "it does not begin as it should");
  if (version == kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(path, " has format version ", version, ", and this release reads up to ", kFormatVersion));
}

uint64_t SegmentHeader::Checksum(uint64_t segment) const {
  return store::Checksum(this, offsetof(SegmentHeader, checksum), segment);
}

uint64_t FrameHeader::Checksum(uint64_t segment, uint64_t offset, const device::IndexEntry* payload) const {
  const uint64_t place[] = {segment, offset, entries, flags};
  return store::Checksum(payload, entries * sizeof(*payload), store::Checksum(place, sizeof(place)));
}

uint64_t Checksum(const void* bytes, size_t size, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t ReplayNumber(std::string_view id) {
  return id.empty() ? 0 : std::max<uint64_t>(Checksum(id.data(), id.size()), 1);
}

uint64_t NewId() {
  uint64_t id = 0;
  device::Check(getentropy(&id, sizeof(id)) == 0, "the kernel gives random bytes");
  return id;
}

std::string IdText(uint64_t id) { return absl::StrCat(absl::Hex(id, absl::kZeroPad16)); }

std::string SegmentPath(const std::string& folder, uint64_t id) { return folder + "/" + IdText(id) + ".log"; }

absl::Status Damaged(const std::string& path, const std::string& how) {
  return absl::DataLossError(absl::StrCat(path, " is damaged: ", how));
}

}  // namespace hashmesh::server::store
