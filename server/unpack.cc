#include "server/unpack.h"

#include <grpcpp/support/proto_buffer_reader.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/status.h"
#include "server/field_checker.h"

namespace hashmesh::server {
namespace {

constexpr size_t kFirstChunkBytes = size_t{4} << 10;
constexpr size_t kLargestChunkBytes = size_t{1} << 20;

absl::Status TooLarge(const Limits& limits) {
  return Exhausted("a request may have ", limits.request_bytes, " bytes, uncompressed (--max-request-bytes)");
}

// gRPC's C++ API does not say whether a message was compressed, but the first byte does. gzip's is no
// protobuf tag, and zlib's is that of a number in field 15, which no request has.
bool IsCompressed(grpc::ByteBuffer& request) {
  grpc::ProtoBufferReader slices(&request);
  const void* bytes = nullptr;
  for (int size = 0; slices.Next(&bytes, &size);) {
    if (size == 0) continue;
    const uint8_t first = *static_cast<const uint8_t*>(bytes);
    return first == 0x1f || first == 0x78;
  }
  return false;
}

absl::StatusOr<std::vector<grpc::Slice>> Inflate(grpc::ByteBuffer& request, const Limits& limits) {
  constexpr int kEitherHeader = 32;
  z_stream zlib{};
  int result = inflateInit2(&zlib, MAX_WBITS + kEitherHeader);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&zlib, inflateEnd);
  grpc::ProtoBufferReader input(&request);
  std::vector<grpc::Slice> output;
  while (result == Z_OK) {
    const void* bytes = nullptr;
    if (int size = 0; zlib.avail_in == 0 && input.Next(&bytes, &size)) {
      zlib.next_in = static_cast<const Bytef*>(bytes);
      zlib.avail_in = size;
      continue;
    }
    if (zlib.avail_out == 0) {
      zlib.avail_out = std::clamp<size_t>(zlib.total_out, kFirstChunkBytes, kLargestChunkBytes);
      zlib.next_out = const_cast<Bytef*>(output.emplace_back(size_t{zlib.avail_out}).begin());
    }
    result = inflate(&zlib, Z_NO_FLUSH);
    if (zlib.total_out > limits.request_bytes) return TooLarge(limits);
  }
  if (result != Z_STREAM_END || zlib.total_in != request.Length()) return Malformed();
  output.back() = output.back().sub(0, output.back().size() - zlib.avail_out);
  return output;
}

}  // namespace

absl::Status Unpack(grpc::ByteBuffer& request, const Limits& limits) {
  if (!request.Valid()) return Malformed();
  if (!IsCompressed(request))
    return request.Length() > limits.request_bytes ? TooLarge(limits) : absl::OkStatus();
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<grpc::Slice> slices, Inflate(request, limits));
  grpc::ByteBuffer(slices.data(), slices.size()).Swap(&request);
  return absl::OkStatus();
}

}  // namespace hashmesh::server
