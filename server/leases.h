// The indexes that one call uses. A name keeps meaning the same index for the whole call, and the call hears
// when one is dropped, so that even an idle one lets go of its memory. One thread at a time may call it.
#pragma once

#include <list>

#include "server/catalog.h"
#include "server/replays.h"

namespace hashmesh::server {

class Leases {
 public:
  class Holder : public Replays::Member {
   public:
    // Called on any thread, perhaps from within `Find`. It must not block.
    virtual void OnIndexDropped() = 0;
  };

  Leases(const Catalog& catalog, Replays& replays) : catalog_(catalog), replays_(replays) {}

  // Comes before `Find`.
  void SetHolder(std::weak_ptr<Holder> holder) { holder_ = std::move(holder); }

  // As Catalog::Find.
  absl::StatusOr<IndexHandle> Find(const char* field, const std::string& name) {
    for (const Lease& lease : leases_) {
      if (lease.name == name) return lease.index;
    }
    absl::StatusOr<IndexHandle> index = catalog_.Find(field, name);
    if (index.ok()) leases_.emplace_back(name, *index, holder_);
    return index;
  }

  // As Replays::Enter.
  [[nodiscard]] bool EnterReplay(const device::DedupSpec& spec, bool resumes) {
    return replays_.Enter(spec, holder_.lock(), resumes);
  }

 private:
  struct Notice {
    std::weak_ptr<Holder> holder;

    void operator()() const {
      if (const std::shared_ptr<Holder> alive = holder.lock()) alive->OnIndexDropped();
    }
  };

  struct Lease {
    Lease(std::string its_name, IndexHandle its_index, std::weak_ptr<Holder> holder)
        : name(std::move(its_name)),
          index(std::move(its_index)),
          on_drop(index.dropped, Notice{std::move(holder)}) {}

    std::string name;
    IndexHandle index;
    std::stop_callback<Notice> on_drop;
  };

  const Catalog& catalog_;
  Replays& replays_;
  std::weak_ptr<Holder> holder_;
  std::list<Lease> leases_;
};

}  // namespace hashmesh::server
