#include "bench/harness/messages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "bench/harness/isolation.h"
#include "bench/harness/parallel.h"

namespace hashmesh::bench {

Messages::Messages(size_t count, size_t size_bytes) : count_(count), one_size_(size_bytes) { Fill(); }

Messages::Messages(std::vector<uint32_t> sizes)
    : count_(sizes.size()), sizes_(std::move(sizes)), offsets_(count_ + 1) {
  std::inclusive_scan(sizes_.begin(), sizes_.end(), offsets_.begin() + 1, std::plus<>(), size_t{0});
  Fill();
}

Messages Messages::View(const void* data, size_t count, size_t size_bytes) {
  Messages view;
  view.count_ = count;
  view.one_size_ = size_bytes;
  view.data_ = {std::shared_ptr<char>(), static_cast<char*>(const_cast<void*>(data))};
  return view;
}

void Messages::Fill() {
  const size_t words = OffsetOf(count_) / sizeof(uint64_t) + 1;
  data_ = AllocatePages(words * sizeof(uint64_t));
  ParallelFor(Cores(), words, [&](size_t begin, size_t end) {
    auto* first = reinterpret_cast<uint64_t*>(data_.get());
    std::generate(first + begin, first + end, std::mt19937_64(begin));
  });
  NoteProgress();
}

void Messages::CopyTo(void* to) const {
  ParallelFor(Cores(), bytes().size(), [&](size_t begin, size_t end) {
    memcpy(static_cast<char*>(to) + begin, data_.get() + begin, end - begin);
  });
  NoteProgress();
}

std::shared_ptr<char> AllocatePages(size_t size_bytes) {
  void* pages = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) Must(absl::ErrnoToStatus(errno, "mmap"));
  madvise(pages, size_bytes, MADV_HUGEPAGE);
  return {static_cast<char*>(pages), [size_bytes](char* address) { munmap(address, size_bytes); }};
}

}  // namespace hashmesh::bench
