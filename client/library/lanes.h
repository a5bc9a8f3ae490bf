// The calls that a stream spreads its requests over, kept in step with the fleet's routes. The window's mutex
// guards it.
#pragma once

#include <list>
#include <memory>

#include "fleet.h"

namespace hashmesh {

class Call;

// A place for a call. It outlasts a call that breaks.
struct Lane {
  std::unique_ptr<Call> call;
  size_t flights = 0;
  // It takes no new message.
  bool retired = false;
  // When it was last picked, if it is its daemon's first lane.
  uint64_t turn = 0;
  bool leads = true;
};

class Lanes {
 public:
  explicit Lanes(Method method);
  ~Lanes();

  std::list<Lane>& all() { return lanes_; }
  // How many are not retired.
  size_t width() const { return width_; }
  // The one picked last, or else the first.
  Lane& current() { return *current_; }

  // Any thread may call this one.
  std::unique_ptr<Call> NewCall(const Route& route) const;
  void Add(const Route& route);
  // Retires the lanes whose routes are not there or are taken, and adds new ones. With no route, nothing
  // changes.
  void Follow(const Fleet::Spread& spread);
  // Makes the least busy one current.
  void Pick();
  // Removes the retired ones that have nothing left to do.
  std::list<Lane> TakeSpent();

 private:
  const Method method_;
  std::list<Lane> lanes_;
  Lane* current_ = nullptr;
  size_t width_ = 1;
  uint64_t turns_ = 0;
};

}  // namespace hashmesh
