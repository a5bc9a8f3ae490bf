// The input of a row: seeded random messages, laid end to end in memory that it owns. Constant once made, so
// any thread may read it. Failure ends the job.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace hashmesh::bench {

class Messages {
 public:
  Messages(size_t count, size_t size_bytes);
  explicit Messages(std::vector<uint32_t> sizes);
  // Messages of one size in the caller's memory, which outlives them.
  static Messages View(const void* data, size_t count, size_t size_bytes);

  size_t count() const { return count_; }
  // Either `one_size` is 0 or `sizes` is empty.
  size_t one_size() const { return one_size_; }
  std::span<const uint32_t> sizes() const { return sizes_; }

  // The bytes of the messages from `begin` up to `end`.
  std::string_view Range(size_t begin, size_t end) const {
    return {data_.get() + OffsetOf(begin), OffsetOf(end) - OffsetOf(begin)};
  }
  std::string_view operator[](size_t index) const { return Range(index, index + 1); }
  std::string_view bytes() const { return Range(0, count_); }

  void CopyTo(void* to) const;

 private:
  Messages() = default;
  size_t OffsetOf(size_t index) const { return sizes_.empty() ? index * one_size_ : offsets_[index]; }
  void Fill();

  size_t count_ = 0;
  size_t one_size_ = 0;
  std::vector<uint32_t> sizes_;
  std::vector<size_t> offsets_;  // Of each of `sizes_`, and of their end.
  std::shared_ptr<char> data_;
};

// Zeroed memory, in huge pages where the kernel has them, so that no baseline is held back by its TLB.
std::shared_ptr<char> AllocatePages(size_t size_bytes);

}  // namespace hashmesh::bench
