// A TCP relay on loopback, which a test puts between a client and its daemon to break their connections. One
// thread at a time may call it. A failure to listen throws, which fails the test.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "common/file_descriptor.h"

namespace hashmesh {

class Relay {
 public:
  // `daemon` is 127.0.0.1:PORT.
  explicit Relay(const std::string& daemon);
  ~Relay();

  const std::string& address() const { return address_; }
  size_t connections();

  // For connections to come. With no address, they are closed at once.
  void LeadTo(const std::string& daemon);
  // BreakAfter, for the next connection.
  void BreakNextAfter(int64_t answer_bytes) { next_answer_bytes_ = answer_bytes; }

  // These three act on the connections that are open.
  void LoseAnswers();
  // Unless `daemon_notices`, the daemon's side stays open and silent.
  void Break(bool daemon_notices = true);
  void BreakAfter(int64_t answer_bytes);

 private:
  struct Link {
    FileDescriptor client;
    FileDescriptor daemon;
    std::atomic<bool> loses_answers = false;
    std::atomic<bool> daemon_notices = true;
    std::atomic<int64_t> answer_bytes_left = INT64_MAX;
    std::jthread requests;
    std::jthread answers;
  };

  void Accept();
  static void Forward(Link& link, bool answers);

  FileDescriptor listener_;
  std::string address_;
  std::atomic<int64_t> next_answer_bytes_ = INT64_MAX;
  std::mutex mutex_;  // Guards the next two.
  std::string daemon_;
  std::list<Link> links_;
  std::thread acceptor_;
};

}  // namespace hashmesh
