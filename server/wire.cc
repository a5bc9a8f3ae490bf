#include "server/wire.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "common/status.h"
#include "server/field_checker.h"
#include "server/unpack.h"

namespace hashmesh::server {
namespace {

constexpr size_t kSlackBytes = 256;

namespace pb = google::protobuf;
using pb::internal::WireFormatLite;

constexpr uint32_t BytesTag(int field) {
  return WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
}

class Walker {
 public:
  Walker(grpc::ByteBuffer& bytes, const Limits& limits)
      : slices_(&bytes), input_(&slices_), limits_(limits), checker_(limits) {
    std::ignore = input_.PushLimit(static_cast<int>(bytes.Length()));
  }

  // Offers each field up to the current limit to `take`, and merges the ones that it leaves into `message`.
  template <class Take>
  absl::Status Walk(pb::Message& message, const FieldPath& path, Take take) {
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
    HASHMESH_TRY(checker_.Check(rest, *message.GetDescriptor(), path));
    return message.MergeFromString(rest) ? absl::OkStatus() : Malformed();
  }

  // As in any protobuf, a later field replaces an earlier one.
  absl::Status ReadPayload(device::Engine& engine, device::Buffer& payload) {
    int size = 0;
    if (!ReadSize(size)) return Malformed();
    payload = engine.Allocate(size);
    return input_.ReadRaw(payload.data.get(), size) ? absl::OkStatus() : Malformed();
  }

 protected:
  bool ReadSize(int& size) { return input_.ReadVarintSizeAsInt(&size) && size <= input_.BytesUntilLimit(); }

  grpc::ProtoBufferReader slices_;
  pb::io::CodedInputStream input_;
  const Limits& limits_;
  FieldChecker checker_;
};

class HashWalker : Walker {
 public:
  HashWalker(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits, WireRequest& request)
      : Walker(bytes, limits), engine_(engine), request_(request) {}

  absl::Status WalkRequest() {
    return Walk(request_.fields, {}, [&](uint32_t tag) -> std::optional<absl::Status> {
      switch (tag) {
        case BytesTag(v1::HashRequest::kMessagesFieldNumber):
          return ReadMessage("messages", request_.has_messages);
        case BytesTag(v1::HashRequest::kTextsFieldNumber):
          return ReadText();
        case BytesTag(v1::HashRequest::kPackedFieldNumber):
          return WalkPacked();
        default:
          return std::nullopt;
      }
    });
  }

 private:
  absl::Status WalkPacked() {
    int size = 0;
    if (!ReadSize(size)) return Malformed();
    const auto limit = input_.PushLimit(size);
    const FieldPath path{.name = "packed"};
    HASHMESH_TRY(
        Walk(*request_.fields.mutable_packed(), path, [&](uint32_t tag) -> std::optional<absl::Status> {
          if (tag != BytesTag(v1::Packed::kDataFieldNumber)) return std::nullopt;
          request_.has_packed_data = true;
          return ReadPayload(engine_, request_.payload);
        }));
    input_.PopLimit(limit);
    return CheckOneForm();
  }

  absl::Status ReadMessage(std::string_view field, bool& form) {
    if (!std::exchange(form, true)) {
      HASHMESH_TRY(CheckOneForm());
      request_.payload = engine_.Allocate(input_.BytesUntilLimit()).Slice(0, 0);
    }
    int size = 0;
    if (!ReadSize(size) || !input_.ReadRaw(request_.payload.data.get() + request_.payload.size, size))
      return Malformed();
    request_.payload.size += size;
    request_.sizes.push_back(size);
    return CheckListSize({.name = field}, request_.sizes.size(), limits_);
  }

  absl::Status ReadText() {
    HASHMESH_TRY(ReadMessage("texts", request_.has_texts));
    const size_t size = request_.sizes.back();
    return CheckUtf8({.name = "texts", .index = request_.sizes.size() - 1},
                     {request_.payload.As<char>() + request_.payload.size - size, size});
  }

  absl::Status CheckOneForm() const {
    if (request_.has_messages + request_.has_texts + request_.fields.has_packed() < 2)
      return absl::OkStatus();
    std::vector<const char*> forms;
    if (request_.has_messages) forms.push_back("messages");
    if (request_.has_texts) forms.push_back("texts");
    if (request_.fields.has_packed()) forms.push_back("packed");
    return Invalid(absl::StrJoin(forms, " and "), ": a request gives its messages in one form only");
  }

  device::Engine& engine_;
  WireRequest& request_;
};

}  // namespace

absl::Status ReadRequest(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits,
                         WireRequest& request) {
  HASHMESH_TRY(HashWalker(bytes, engine, limits, request).WalkRequest());
  // Listed messages are read into room for the whole request. An inbox counts only their own bytes, so where
  // those are the lesser part, they must not keep the rest.
  if (!request.sizes.empty() && request.payload.size + kSlackBytes < bytes.Length() / 2) {
    const device::Buffer roomy = std::exchange(request.payload, engine.Allocate(request.payload.size));
    std::copy_n(roomy.data.get(), roomy.size, request.payload.data.get());
  }
  return absl::OkStatus();
}

absl::Status ReadRequest(grpc::ByteBuffer& bytes, device::Engine& engine, const Limits& limits,
                         v1::ApplyRequest& fields, device::Buffer& keys) {
  Walker walker(bytes, limits);
  return walker.Walk(fields, {}, [&](uint32_t tag) -> std::optional<absl::Status> {
    if (tag != BytesTag(v1::ApplyRequest::kKeysFieldNumber)) return std::nullopt;
    return walker.ReadPayload(engine, keys);
  });
}

absl::Status ParseRequest(grpc::ByteBuffer& bytes, const Limits& limits, pb::Message& fields) {
  HASHMESH_TRY(Unpack(bytes, limits));
  return Walker(bytes, limits).Walk(fields, {}, [](uint32_t /*tag*/) {
    return std::optional<absl::Status>();
  });
}

}  // namespace hashmesh::server
