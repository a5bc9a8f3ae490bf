// gRPC servers to set the daemon against, with its transport settings. Each speaks enough of its protocol for
// sha256d of packed messages of one size, logs "listening on ADDRESS" to standard error, and serves on a free
// loopback port until the process is killed.
#pragma once

namespace hashmesh::bench {

// The most that gRPC allows: it copies each raw request once, and hashes nothing but a stream's first
// request, whose response it repeats. So it is right for a client that repeats its request.
[[noreturn]] void ServeEcho();

// What one would write instead of hashmesh: a thread for each stream, protobuf messages, and OpenSSL.
[[noreturn]] void ServeOpenSsl();

}  // namespace hashmesh::bench
