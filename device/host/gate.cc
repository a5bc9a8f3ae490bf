#include "device/host/gate.h"

#include <utility>
#include <vector>

namespace hashmesh::device {

Gate::Pass Gate::Enter(bool writes, std::function<void()> granted) {
  std::unique_lock lock(mutex_);
  const auto place = line_.insert(line_.end(), {writes, std::move(granted)});
  Admit(std::move(lock));
  return {this, [place](Gate* gate) {
            std::unique_lock leaving(gate->mutex_);
            gate->line_.erase(place);
            gate->Admit(std::move(leaving));
          }};
}

void Gate::Admit(std::unique_lock<std::mutex> lock) {
  std::vector<std::function<void()>> due;
  for (Waiter& waiter : line_) {
    if (waiter.writes && &waiter != &line_.front()) break;
    if (waiter.granted) due.push_back(std::exchange(waiter.granted, nullptr));
    if (waiter.writes) break;
  }
  lock.unlock();
  for (const auto& granted : due) granted();
}

}  // namespace hashmesh::device
