#include "server/address.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include "common/status.h"

namespace hashmesh::server {

absl::Status CheckHostAndPort(const char* flag, const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon != std::string::npos && colon != 0 && absl::SimpleAtoi(address.substr(colon + 1), &port) &&
      port <= UINT16_MAX) {
    return absl::OkStatus();
  }
  return Invalid(flag, ": '", address, "' is not host:port");
}

bool IsLoopback(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) {
    in6_addr number{};
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &number) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&number);
  }
  in_addr number{};
  return host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &number) == 1 && ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string WithPort(const std::string& address, int port) {
  return IsUnixAddress(address) ? address : absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace hashmesh::server
