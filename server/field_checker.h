// Looks over one request's serialized fields before the generated parser does. The parser would keep a field
// that it does not know, and can spend dozens of bytes on each that it reads, so both are refused here first.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>
#include <google/protobuf/descriptor.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/status.h"
#include "server/limits.h"

namespace hashmesh::server {

// Where a field lies in a request. It is spelled out only for an error.
struct FieldPath {
  const FieldPath* parent = nullptr;
  std::string_view name;  // Empty for the request itself.
  std::optional<uint64_t> index;

  [[nodiscard]] std::string ToString() const;
};

class FieldChecker {
 public:
  explicit FieldChecker(const Limits& limits) : limits_(limits) {}

  // `bytes` are fields of a message of `type`. Lists are counted across calls, since protobuf joins their
  // parts.
  absl::Status Check(std::string_view bytes, const google::protobuf::Descriptor& type, const FieldPath& path);

 private:
  using Field = google::protobuf::FieldDescriptor;

  absl::Status CheckField(const Field& field, std::optional<std::string_view> contents,
                          const FieldPath& parent);
  uint64_t& CountOf(const Field& list);

  const Limits& limits_;
  absl::InlinedVector<std::pair<const Field*, uint64_t>, 4> counts_;
};

inline absl::Status CheckListSize(const FieldPath& list, uint64_t size, const Limits& limits) {
  if (size <= limits.batch_messages) return absl::OkStatus();
  return Exhausted(list.ToString(), ": a request may hold ", limits.batch_messages,
                   " items (--max-batch-messages)");
}

absl::Status CheckUtf8(const FieldPath& field, std::string_view text);
absl::Status Malformed();

}  // namespace hashmesh::server
