// A queue whose elements never move, and that keeps its memory for the next ones. It stands in for
// std::deque, which calls malloc for every second element of the sizes used here, and divides to find one.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

namespace hashmesh::device {

template <class T>
class Fifo {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T& operator[](size_t index) const { return **Cell(index); }
  [[nodiscard]] T& front() const { return (*this)[0]; }
  [[nodiscard]] T& back() const { return (*this)[size_ - 1]; }

  // The place behind the last element. What is built there joins the queue at `Commit`.
  std::optional<T>& Next() {
    if (size_ == ring_.size()) Grow();
    return *Cell(size_);
  }
  void Commit() { ++size_; }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    T& element = Next().emplace(std::forward<Arguments>(arguments)...);
    Commit();
    return element;
  }

  void pop_front() {
    Cell(0)->reset();
    head_ = (head_ + 1) & (ring_.size() - 1);
    --size_;
  }

 private:
  [[nodiscard]] std::optional<T>* Cell(size_t index) const {
    return ring_[(head_ + index) & (ring_.size() - 1)];
  }

  void Grow() {
    std::rotate(ring_.begin(), ring_.begin() + head_, ring_.end());
    head_ = 0;
    for (std::optional<T>& cell : blocks_.emplace_back(std::max<size_t>(ring_.size(), 2)))
      ring_.push_back(&cell);
  }

  std::vector<std::vector<std::optional<T>>> blocks_;
  std::vector<std::optional<T>*> ring_;  // A power of two of them.
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace hashmesh::device
