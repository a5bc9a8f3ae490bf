// An index: a map from 32-byte keys to 64-bit values, in the main device's memory. Engine::CreateIndex makes
// one, and it must be destroyed before its engine. Any thread may call it.
//
// Streams reach it through a DedupSpec or an IndexSpec. They take turns, a round at a time: readers together,
// and a writer alone. A writer's round happens whole or not at all, even if its stream is cancelled
// meanwhile.
#pragma once

#include <absl/status/status.h>

#include <functional>

#include "device/batch.h"

namespace hashmesh::device {

inline constexpr uint64_t kMaxIndexKeys = uint64_t{1} << 31;

// Where an index's changes are made durable. Both calls return at once, and come from whichever thread drives
// a stream.
//
// `done` runs streams, which may call the journal again or drop the last reference to it. So it must be
// called with no lock held, from any thread, or from within the call itself. None may run once the engine is
// gone.
class Journal {
 public:
  using Done = std::function<void(absl::Status)>;

  virtual ~Journal() = default;

  // Makes sure that the next Append of up to `entries` will find room. If this fails, so does the stream, and
  // the index is not changed. Only the writer whose turn it is calls it.
  virtual void Reserve(uint64_t entries, Done done) = 0;

  // Records that the keys of these IndexEntry now have them as their whole state, or have been removed. No
  // key is there twice. `done` is called when this and every earlier Append is durable, and no result that
  // depends on them leaves before. Readers append nothing, at any time, just to wait for that.
  virtual void Append(Buffer entries, bool removed, Done done) = 0;
};

struct IndexStats {
  uint64_t keys = 0;
  uint64_t memory_bytes = 0;
  // Keys that dedup and kFind looked for, and those that were there.
  uint64_t lookups = 0;
  uint64_t hits = 0;
};

class Index {
 public:
  virtual ~Index() = default;

  [[nodiscard]] virtual IndexStats ReadStats() const = 0;

  // Rounds that begin after this fail with `reason`.
  virtual void Close(absl::Status reason) = 0;
};

}  // namespace hashmesh::device
