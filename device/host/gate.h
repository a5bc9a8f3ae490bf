// Gives streams their turns at an index, in the order in which they ask: readers together, and a writer
// alone. Nobody blocks. Any thread may call it.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace hashmesh::device {

class Gate {
 public:
  // A place in the line, and then the turn. Dropping it gives up either.
  using Pass = std::shared_ptr<void>;

  // Calls `granted` when the turn has come: at once, or on the thread that ends an earlier one.
  [[nodiscard]] Pass Enter(bool writes, std::function<void()> granted);

 private:
  struct Waiter {
    bool writes;
    std::function<void()> granted;  // Empty once it has its turn.
  };

  void Admit(std::unique_lock<std::mutex> lock);

  std::mutex mutex_;
  std::list<Waiter> line_;
};

}  // namespace hashmesh::device
