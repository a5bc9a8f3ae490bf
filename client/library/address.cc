#include "address.h"

#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "stage_settings.h"

namespace hashmesh {
namespace {

constexpr uint64_t kDefaultPort = 7464;

bool IsLoopback(const addrinfo& found) {
  if (found.ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(found.ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(found.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

absl::StatusOr<std::vector<Address>> LookUp(const std::string& host, uint64_t port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &list); error != 0)
    return absl::UnavailableError(absl::StrCat("cannot look up ", host, ": ", gai_strerror(error)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);

  std::vector<Address> addresses;
  for (const addrinfo* found = list; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> number{};
    getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(), nullptr, 0, NI_NUMERICHOST);
    // A target is a URI, so the % before an IPv6 zone is escaped.
    addresses.push_back(
        {.target =
             found->ai_family == AF_INET
                 ? absl::StrCat("ipv4:", number.data(), ":", port)
                 : absl::StrCat("ipv6:[", absl::StrReplaceAll(number.data(), {{"%", "%25"}}), "]:", port),
         .host = host,
         .family = found->ai_family,
         .local = IsLoopback(*found)});
  }
  return addresses;
}

absl::StatusOr<std::vector<Address>> ResolveOne(absl::string_view host) {
  uint64_t port = kDefaultPort;
  const bool has_scheme = absl::StrContains(host, '/');
  if (const size_t colon = host.rfind(':');
      !has_scheme && colon != absl::string_view::npos && host.back() != ']') {
    HASHMESH_ASSIGN_OR_RETURN(port,
                              ParseNumber("the port", std::string(host.substr(colon + 1)), 1, UINT16_MAX));
    host = host.substr(0, colon);
  }
  const bool bracketed = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  if (has_scheme || host.empty() || (!bracketed && absl::StrContains(host, ':')))
    return Invalid("an address is HOST:PORT, [IPV6]:PORT or unix:PATH");
  return LookUp(std::string(host), port);
}

}  // namespace

absl::StatusOr<std::vector<Address>> Resolve(const std::string& server) {
  if (server.starts_with("unix:") || server.starts_with("unix-abstract:"))
    return std::vector{Address{.target = server, .host = "localhost", .family = AF_UNIX, .local = true}};

  absl::string_view list = server;
  for (const char* scheme : {"dns:///", "dns:", "ipv4:", "ipv6:"}) {
    if (absl::ConsumePrefix(&list, scheme)) break;
  }
  std::vector<Address> addresses;
  absl::Status failure;
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    const absl::StatusOr<std::vector<Address>> found = ResolveOne(absl::StripAsciiWhitespace(item));
    if (absl::IsInvalidArgument(found.status())) return found.status();
    failure.Update(found.status());
    for (const Address& address : found.value_or(std::vector<Address>())) {
      if (std::ranges::count(addresses, address.target, &Address::target) == 0) addresses.push_back(address);
    }
  }
  if (addresses.empty()) return failure;
  return addresses;
}

}  // namespace hashmesh
