#include "lanes.h"

#include <algorithm>
#include <tuple>

#include "call.h"

namespace hashmesh {

Lanes::Lanes(Method method) : method_(method) {}
Lanes::~Lanes() = default;

std::unique_ptr<Call> Lanes::NewCall(const Route& route) const {
  return std::make_unique<Call>(route, method_);
}

void Lanes::Add(const Route& route) {
  lanes_.emplace_back().call = NewCall(route);
  if (current_ == nullptr) current_ = &lanes_.back();
}

void Lanes::Follow(const Fleet::Spread& spread) {
  if (spread.routes.empty()) return;
  std::vector<Route> taken;
  const auto take = [&](Lane& lane) {
    lane.leads = std::ranges::count(taken, lane.call->route().daemon, &Route::daemon) == 0;
    taken.push_back(lane.call->route());
  };
  const auto is_free = [&](const Route& route) {
    return taken.size() < spread.width && std::ranges::count(spread.routes, route) != 0 &&
           std::ranges::count(taken, route) == 0;
  };
  for (Lane& lane : lanes_) {
    lane.retired = !is_free(lane.call->route());
    if (!lane.retired) take(lane);
  }
  for (const Route& route : spread.routes) {
    if (!is_free(route)) continue;
    Add(route);
    take(lanes_.back());
  }
  width_ = taken.size();
}

// Daemons that are equally busy take turns. A light stream opens no second call to any of them.
void Lanes::Pick() {
  current_ = &*std::ranges::min_element(lanes_, {}, [](const Lane& lane) {
    return std::tuple(lane.retired, lane.flights, !lane.leads, lane.turn);
  });
  if (current_->leads) current_->turn = ++turns_;
}

std::list<Lane> Lanes::TakeSpent() {
  std::list<Lane> spent;
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto lane = next++;
    if (lane->retired && lane->flights == 0 && &*lane != current_) spent.splice(spent.end(), lanes_, lane);
  }
  return spent;
}

}  // namespace hashmesh
