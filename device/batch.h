// Buffers, and the batches that travel through pipes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace hashmesh::device {

enum class Place : uint8_t {
  kHeap,    // Only the CPU reaches it.
  kPinned,  // The engine's arena, which every node reaches.
  kShared,  // The caller's own pages, which every node reaches. They count against no pipe's size.
  kDevice   // Only the engine's main device reaches it.
};

// Bytes, and a share in whatever keeps them alive. Copies are cheap.
struct Buffer {
  std::shared_ptr<uint8_t> data;
  size_t size = 0;
  Place place = Place::kPinned;

  [[nodiscard]] Buffer Slice(size_t offset, size_t length) const {
    return {{data, data.get() + offset}, length, place};
  }

  template <class T>
  [[nodiscard]] T* As() const {
    return reinterpret_cast<T*>(data.get());
  }
};

// Messages on their way into a stage, or 32-byte records on their way out of one.
struct Batch {
  // `count` messages end to end. They are of one size unless `sizes` holds a uint32_t for each.
  Buffer data;
  uint64_t count = 0;
  Buffer sizes;

  // The last message goes on in the next batch. There must be a last message.
  bool continues = false;

  // If set, the digests are written here, and the sink's batches point into it. It must have room for them
  // all, and not lie on the heap.
  Buffer output;

  // Each submitted batch has one answer. That leaves the sink as one or more batches, and the last has this
  // set.
  bool ends_answer = true;

  // How many messages end in this batch.
  [[nodiscard]] uint64_t records() const { return count - (continues ? 1 : 0); }
};

}  // namespace hashmesh::device
