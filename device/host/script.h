// A coroutine that describes a stage's work as straight-line code. It yields a Turn whenever it has something
// for its driver, or another Script to run first.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace hashmesh::device {

// Says that the script has left something with its driver.
struct Turn {};

class [[nodiscard]] Script {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {
    Handle child;

    // NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them on an object.
    Script get_return_object() { return Script(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(Turn /*turn*/) { return {}; }
    // The child is a temporary of the co_yield, so it lives until this script is resumed or destroyed.
    std::suspend_always yield_value(const Script& script) {
      child = script.handle_;
      return {};
    }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
    // NOLINTEND(readability-convert-member-functions-to-static)
  };

  Script() = default;
  Script(Script&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Script& operator=(Script&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Script() {
    if (handle_) handle_.destroy();
  }

  // Runs to the next Turn. Returns false if the script has ended instead.
  bool Resume() { return handle_ && Resume(handle_); }

 private:
  explicit Script(Handle handle) : handle_(handle) {}

  static bool Resume(Handle script) {
    while (!script.done()) {
      Handle& child = script.promise().child;
      if (child && Resume(child)) return true;
      child = {};
      script.resume();
      if (!script.done() && !child) return true;
    }
    return false;
  }

  Handle handle_;
};

}  // namespace hashmesh::device
