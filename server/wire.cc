#include "server/wire.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "server/status.h"

namespace hashmesh::server {
namespace {

namespace pb = google::protobuf;
using pb::internal::WireFormatLite;

constexpr uint32_t BytesTag(int field) {
  return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}

absl::Status Malformed() { return Invalid("the request is not a valid HashRequest"); }

absl::Status RefuseUnknownFields(const pb::Message& message, const std::string& path) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (const pb::UnknownFieldSet& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Invalid(path.empty() ? "request" : path, ": this version does not know field ",
                   unknown.field(0).number(), " of ", message.GetDescriptor()->name());
  }
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    const std::string name = absl::StrCat(path, path.empty() ? "" : ".", field->name());
    if (!field->is_repeated()) HASHMESH_TRY(RefuseUnknownFields(reflection.GetMessage(message, field), name));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      HASHMESH_TRY(RefuseUnknownFields(reflection.GetRepeatedMessage(message, field, i),
                                       absl::StrCat(name, "[", i, "]")));
    }
  }
  return absl::OkStatus();
}

class Walker {
 public:
  Walker(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits, WireRequest& request)
      : slices_(&bytes), input_(&slices_), engine_(engine), limits_(limits), request_(request) {
    input_.PushLimit(static_cast<int>(bytes.Length()));
  }

  absl::Status WalkRequest() {
    size_t stages = 0;
    return Walk(request_.fields, [&](uint32_t tag) -> std::optional<absl::Status> {
      switch (tag) {
        case BytesTag(v1::HashRequest::kMessagesFieldNumber):
          return ReadMessage(request_.has_messages);
        case BytesTag(v1::HashRequest::kTextsFieldNumber):
          return ReadMessage(request_.has_texts);
        case BytesTag(v1::HashRequest::kPackedFieldNumber):
          return WalkPacked();
        case BytesTag(v1::HashRequest::kPipelineFieldNumber):
          if (++stages > device::kMaxStages)
            return Invalid("pipeline: the limit is ", device::kMaxStages, " stages");
          return std::nullopt;
        default:
          return std::nullopt;
      }
    });
  }

 private:
  // Offers each field up to the current limit to `take`, and merges the ones that it leaves into `message`.
  template <class Take>
  absl::Status Walk(pb::Message& message, Take take) {
    std::string rest;
    {
      pb::io::StringOutputStream rest_stream(&rest);
      pb::io::CodedOutputStream left(&rest_stream);
      while (input_.BytesUntilLimit() > 0) {
        const uint32_t tag = input_.ReadTag();
        if (const std::optional<absl::Status> taken = take(tag)) {
          HASHMESH_TRY(*taken);
        } else if (!WireFormatLite::SkipField(&input_, tag, &left)) {
          return Malformed();
        }
      }
    }
    return message.MergeFromString(rest) ? absl::OkStatus() : Malformed();
  }

  absl::Status WalkPacked() {
    int size = 0;
    if (!ReadSize(size)) return Malformed();
    const auto limit = input_.PushLimit(size);
    HASHMESH_TRY(Walk(*request_.fields.mutable_packed(), [&](uint32_t tag) -> std::optional<absl::Status> {
      if (tag != BytesTag(v1::Packed::kDataFieldNumber)) return std::nullopt;
      request_.has_packed_data = true;
      int data_size = 0;
      if (!ReadSize(data_size)) return Malformed();
      // As in any protobuf, a later `data` replaces an earlier one.
      request_.payload = engine_.Allocate(data_size);
      return input_.ReadRaw(request_.payload.data.get(), data_size) ? absl::OkStatus() : Malformed();
    }));
    input_.PopLimit(limit);
    return CheckOneForm();
  }

  absl::Status ReadMessage(bool& form) {
    if (!std::exchange(form, true)) {
      HASHMESH_TRY(CheckOneForm());
      request_.payload = engine_.Allocate(input_.BytesUntilLimit()).Slice(0, 0);
    }
    int size = 0;
    if (!ReadSize(size) || !input_.ReadRaw(request_.payload.data.get() + request_.payload.size, size))
      return Malformed();
    request_.payload.size += size;
    request_.sizes.push_back(size);
    return CheckMessageCount(request_.sizes.size(), limits_);
  }

  bool ReadSize(int& size) { return input_.ReadVarintSizeAsInt(&size) && size <= input_.BytesUntilLimit(); }

  absl::Status CheckOneForm() const {
    if (request_.has_messages + request_.has_texts + request_.fields.has_packed() < 2)
      return absl::OkStatus();
    std::vector<const char*> forms;
    if (request_.has_messages) forms.push_back("messages");
    if (request_.has_texts) forms.push_back("texts");
    if (request_.fields.has_packed()) forms.push_back("packed");
    return Invalid(absl::StrJoin(forms, " and "), ": a request gives its messages in one form only");
  }

  grpc::ProtoBufferReader slices_;
  pb::io::CodedInputStream input_;
  device::Engine& engine_;
  const Limits& limits_;
  WireRequest& request_;
};

}  // namespace

absl::Status ReadRequest(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits,
                         WireRequest& request) {
  if (!bytes.Valid()) return Malformed();
  HASHMESH_TRY(Walker(bytes, engine, limits, request).WalkRequest());
  return RefuseUnknownFields(request.fields, "");
}

absl::Status CheckMessageCount(uint64_t count, const Limits& limits) {
  if (count <= limits.batch_messages) return absl::OkStatus();
  return Exhausted("a request may hold ", limits.batch_messages, " messages (--max-batch-messages)");
}

}  // namespace hashmesh::server
