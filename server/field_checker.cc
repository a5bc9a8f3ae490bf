#include "server/field_checker.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "device/pipeline.h"

namespace hashmesh::server {
namespace {

namespace pb = google::protobuf;
using pb::internal::WireFormatLite;

// To protobuf, a known number with another wire type is an unknown field.
bool Accepts(const pb::FieldDescriptor& field, WireFormatLite::WireType wire_type) {
  return wire_type ==
             WireFormatLite::WireTypeForFieldType(static_cast<WireFormatLite::FieldType>(field.type())) ||
         (field.is_packable() && wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}

// A list of numbers in a request is of a fixed size or of varints, each of which ends with its only byte
// under 128.
uint64_t CountNumbers(const pb::FieldDescriptor& list, std::string_view bytes) {
  if (list.type() == pb::FieldDescriptor::TYPE_FIXED64) return bytes.size() / sizeof(uint64_t);
  if (list.type() == pb::FieldDescriptor::TYPE_FIXED32) return bytes.size() / sizeof(uint32_t);
  return std::ranges::count_if(bytes, [](char byte) { return static_cast<uint8_t>(byte) < 128; });
}

}  // namespace

std::string FieldPath::ToString() const {
  std::string text = parent == nullptr || parent->name.empty() ? "" : parent->ToString() + ".";
  text += name.empty() ? "request" : name;
  return index ? absl::StrCat(text, "[", *index, "]") : text;
}

absl::Status FieldChecker::Check(std::string_view bytes, const pb::Descriptor& type, const FieldPath& path) {
  pb::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                 static_cast<int>(bytes.size()));
  while (!input.ExpectAtEnd()) {
    const uint32_t tag = input.ReadTag();
    const int number = WireFormatLite::GetTagFieldNumber(tag);
    const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
    std::optional<std::string_view> contents;
    if (wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return Malformed();
      contents = bytes.substr(input.CurrentPosition() - size, size);
    } else if (!WireFormatLite::SkipField(&input, tag)) {
      return Malformed();
    }
    const Field* field = type.FindFieldByNumber(number);
    if (field == nullptr || !Accepts(*field, wire_type)) {
      return Invalid(path.ToString(), ": this version does not know field ", number, " of ", type.name());
    }
    HASHMESH_TRY(CheckField(*field, contents, path));
  }
  return absl::OkStatus();
}

absl::Status FieldChecker::CheckField(const Field& field, std::optional<std::string_view> contents,
                                      const FieldPath& parent) {
  FieldPath path{&parent, field.name()};
  if (field.message_type() != nullptr) {
    // The pipeline is a request's only list of messages.
    if (field.is_repeated()) path.index = CountOf(field)++;
    if (path.index == device::kMaxStages)
      return Invalid("pipeline: the limit is ", device::kMaxStages, " stages");
    return Check(*contents, *field.message_type(), path);
  }
  if (field.type() == Field::TYPE_STRING) return CheckUtf8(path, *contents);
  if (!field.is_repeated()) return absl::OkStatus();
  uint64_t& count = CountOf(field);
  count += contents ? CountNumbers(field, *contents) : 1;
  return CheckListSize(path, count, limits_);
}

uint64_t& FieldChecker::CountOf(const Field& list) {
  for (auto& [field, count] : counts_) {
    if (field == &list) return count;
  }
  return counts_.emplace_back(&list, 0).second;
}

absl::Status CheckUtf8(const FieldPath& field, std::string_view text) {
  if (WireFormatLite::VerifyUtf8String(text.data(), static_cast<int>(text.size()), WireFormatLite::PARSE, ""))
    return absl::OkStatus();
  return Invalid(field.ToString(), ": it is not UTF-8");
}

absl::Status Malformed() { return Invalid("the request is not valid protobuf of its type"); }

}  // namespace hashmesh::server
