// Reuses one stream's buffers, since making a region costs more than hashing it. A pool never holds more
// buffers than were out at one time. It takes the client's spares before it makes a region. Any thread may
// call it; loans may outlive it.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "fleet.h"

namespace hashmesh {

class BufferPool {
 public:
  explicit BufferPool(std::shared_ptr<Fleet> fleet);

  // The memory comes back when the last copy of the result is dropped.
  absl::StatusOr<Buffer> Borrow(size_t size_bytes);
  // Room beside a request for what belongs to its `items` messages or keys. The result is not shared if there
  // is no region to be had, or if so few ride on the request and response at no cost worth one.
  absl::StatusOr<Buffer> BorrowRegion(size_t items, size_t size_bytes);

  // Leaves its idle regions among the client's spares. Nothing that is out now is ever lent again, which also
  // holds once regions start to come from another daemon.
  void Disown();

 private:
  struct Shelf;
  struct Loan;

  const std::shared_ptr<Fleet> fleet_;
  std::mutex mutex_;  // Guards the rest.
  // Of the daemon that the shelf's regions came from.
  std::string instance_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace hashmesh
