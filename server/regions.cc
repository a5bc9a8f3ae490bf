#include "server/regions.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "common/status.h"
#include "device/check.h"
#include "hashmesh/v1/hashmesh.pb.h"

namespace hashmesh::server {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack.

// Allocating every page here turns a lack of memory into an error, rather than a fault on some later access.
// Huge pages take half the time or less to make, map and pin. The kernel gives what it can of those to an
// aligned mapping that has a page in each. The mapping keeps `charge`.
absl::StatusOr<std::shared_ptr<uint8_t>> MapWholly(const FileDescriptor& file, size_t size,
                                                   std::shared_ptr<void> charge) {
  size_t room = size + kHugePageBytes;
  void* pages = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map a region");
  const std::shared_ptr<void> span(pages,
                                   [room, charge = std::move(charge)](void* all) { munmap(all, room); });
  std::align(kHugePageBytes, size, pages, room);
  const auto map = [&](int flags) {
    return mmap(pages, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | flags, file.get(), 0) !=
           MAP_FAILED;
  };
  if (!map(0)) return absl::ErrnoToStatus(errno, "cannot map a region");
  for (size_t offset = 0; offset + kHugePageBytes <= size; offset += kHugePageBytes)
    std::ignore = pwrite(file.get(), "", 1, static_cast<off_t>(offset));
  madvise(pages, size, kCollapse);
  if (fallocate(file.get(), 0, 0, static_cast<off_t>(size)) != 0)
    return absl::ErrnoToStatus(errno, "cannot make a region");
  if (!map(MAP_POPULATE)) return absl::ErrnoToStatus(errno, "cannot map a region");
  return std::shared_ptr<uint8_t>(span, static_cast<uint8_t*>(pages));
}

}  // namespace

bool Overlap(const device::Buffer& a, const device::Buffer& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data.get());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data.get());
  return std::max(a_start, b_start) < std::min(a_start + a.size, b_start + b.size);
}

std::string RandomId() {
  std::string id(16, '\0');
  device::Check(getentropy(id.data(), id.size()) == 0, "the kernel gives random bytes");
  return id;
}

absl::StatusOr<Regions::Grant> Regions::Create(uint64_t size) {
  if (size == 0) return Invalid("size: a region cannot be empty");
  HASHMESH_ASSIGN_OR_RETURN(std::shared_ptr<void> charge, Charge(size));

  FileDescriptor memory(memfd_create("hashmesh-region", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory.valid() || ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a region");
  }
  HASHMESH_ASSIGN_OR_RETURN(std::shared_ptr<uint8_t> pages, MapWholly(memory, size, std::move(charge)));
  HASHMESH_ASSIGN_OR_RETURN(device::Buffer bytes, engine_.Share(std::move(pages), size));

  Grant grant{RandomId(), std::move(memory)};
  const std::scoped_lock lock(quota_->mutex);
  regions_.emplace(grant.id, std::move(bytes));
  quota_->granted = {quota_->granted.count + 1, quota_->granted.bytes + size};
  return grant;
}

absl::StatusOr<std::shared_ptr<void>> Regions::Charge(uint64_t size) {
  const auto fits = [&](const Usage& usage) {
    return usage.count < limits_.regions && size <= limits_.region_bytes - usage.bytes;
  };
  std::unique_lock lock(quota_->mutex);
  // Regions that were let go a moment ago may still be on their way out.
  if (fits(quota_->granted))
    quota_->freed.wait_for(lock, std::chrono::seconds(2), [&] { return fits(quota_->used); });
  Usage& used = quota_->used;
  if (used.count == limits_.regions)
    return Exhausted("all ", limits_.regions, " regions are in use (--max-regions)");
  if (!fits(used)) {
    return Exhausted("a region of ", size, " bytes does not fit: ", used.bytes, " of ", limits_.region_bytes,
                     " are in use (--max-region-bytes)");
  }
  used = {used.count + 1, used.bytes + size};
  return std::shared_ptr<void>(nullptr, [quota = quota_, size](void* /*nothing*/) {
    const std::scoped_lock refund_lock(quota->mutex);
    quota->used = {quota->used.count - 1, quota->used.bytes - size};
    quota->freed.notify_all();
  });
}

void Regions::Revoke(const std::string& id) {
  std::unique_lock lock(quota_->mutex);
  const auto region = regions_.extract(id);
  quota_->granted = {quota_->granted.count - 1, quota_->granted.bytes - region.mapped().size};
  lock.unlock();
}

absl::Status Regions::Resolve(const v1::Span& span, const char* field, device::Buffer& bytes) const {
  const std::scoped_lock lock(quota_->mutex);
  const auto region = regions_.find(span.region());
  if (region == regions_.end())
    return absl::NotFoundError(absl::StrCat(field, ".region: no client holds such a region"));
  const uint64_t size = region->second.size;
  if (span.offset() > size || span.size() > size - span.offset()) {
    return Invalid(field, ": ", span.size(), " bytes at offset ", span.offset(),
                   " do not lie within the region's ", size);
  }
  bytes = region->second.Slice(span.offset(), span.size());
  return absl::OkStatus();
}

absl::Status Regions::ResolveOutput(const v1::Span& span, const char* field, uint64_t needed_bytes,
                                    std::initializer_list<const device::Buffer*> inputs,
                                    device::Buffer& bytes) const {
  HASHMESH_TRY(Resolve(span, field, bytes));
  if (bytes.size < needed_bytes)
    return Invalid(field, ": it has ", bytes.size, " bytes, and this request could give ", needed_bytes);
  const bool overlaps =
      std::ranges::any_of(inputs, [&](const auto* input) { return Overlap(bytes, *input); });
  return overlaps ? Invalid(field, ": it overlaps the request's input") : absl::OkStatus();
}

Regions::Usage Regions::usage() const {
  const std::scoped_lock lock(quota_->mutex);
  return quota_->used;
}

}  // namespace hashmesh::server
