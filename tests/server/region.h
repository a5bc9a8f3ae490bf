// A client's side of a region, spoken by hand as region.proto describes it. It holds the region while it
// lives.
#pragma once

#include <memory>
#include <string_view>

#include "common/file_descriptor.h"
#include "hashmesh/v1/hashmesh.pb.h"
#include "hashmesh/v1/region.pb.h"

namespace hashmesh::test {

struct Region {
  FileDescriptor socket;
  FileDescriptor memory;
  v1::RegionGreeting greeting;
  v1::RegionGrant grant;
  std::shared_ptr<char> bytes;  // Null if `grant` is a refusal.

  static Region Ask(const std::string& socket_path, uint64_t size);

  [[nodiscard]] v1::Span At(uint64_t offset, uint64_t size) const;
  [[nodiscard]] v1::Span Put(uint64_t offset, std::string_view data) const;
};

}  // namespace hashmesh::test
