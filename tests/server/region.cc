#include "tests/server/region.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace hashmesh::test {
namespace {

void Receive(Region& region, google::protobuf::Message& message) {
  char packet[512];
  iovec data{packet, sizeof(packet)};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  ASSERT_TRUE(message.ParseFromArray(packet, recvmsg(region.socket.get(), &header, 0)));
  if (cmsghdr* passed = CMSG_FIRSTHDR(&header))
    region.memory = FileDescriptor(*reinterpret_cast<int*>(CMSG_DATA(passed)));
}

}  // namespace

Region Region::Ask(const std::string& socket_path, uint64_t size) {
  Region region{.socket = FileDescriptor(::socket(AF_UNIX, SOCK_SEQPACKET, 0))};
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  EXPECT_TRUE(region.socket.valid() &&
              connect(region.socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0);
  Receive(region, region.greeting);
  v1::RegionRequest request;
  request.set_size(size);
  const std::string packet = request.SerializeAsString();
  send(region.socket.get(), packet.data(), packet.size(), 0);
  Receive(region, region.grant);
  if (region.memory.valid()) {
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, region.memory.get(), 0);
    region.bytes = {static_cast<char*>(pages), [size](char* mapped) { munmap(mapped, size); }};
  }
  return region;
}

v1::Span Region::At(uint64_t offset, uint64_t size) const {
  v1::Span span;
  span.set_region(grant.id());
  span.set_offset(offset);
  span.set_size(size);
  return span;
}

v1::Span Region::Put(uint64_t offset, std::string_view data) const {
  data.copy(bytes.get() + offset, data.size());
  return At(offset, data.size());
}

}  // namespace hashmesh::test
