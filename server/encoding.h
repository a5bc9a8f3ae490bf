// What all the kinds of response are made with.
#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>
#include <grpcpp/support/slice.h>

#include "device/batch.h"

namespace hashmesh::server {

// What lies in the client's own memory is only counted.
inline bool IsInline(const device::Buffer& buffer) {
  return buffer.data != nullptr && buffer.place != device::Place::kShared;
}

inline uint64_t VarintBytes(uint64_t number) {
  return google::protobuf::io::CodedOutputStream::VarintSize64(number);
}

inline grpc::Slice ToSlice(const google::protobuf::MessageLite& message) {
  grpc::Slice slice(message.ByteSizeLong());
  std::ignore = message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return slice;
}

}  // namespace hashmesh::server
