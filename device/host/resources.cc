#include "device/host/resources.h"

#include <numeric>

#include "common/status.h"

namespace hashmesh::device {

Resources::Resources(uint32_t most_streams)
    : ports(size_t{2} * most_streams + kMaxStages + 1),
      most_streams_(most_streams),
      free_ports_(ports.size()) {
  std::iota(free_ports_.rbegin(), free_ports_.rend(), 0);
}

absl::StatusOr<Resources::Ports> Resources::OpenPorts(size_t stages,
                                                      const std::weak_ptr<Listener>& listener) {
  const std::scoped_lock lock(mutex_);
  if (streams_ == most_streams_) {
    return Exhausted("all ", most_streams_, " streams are open");
  }
  if (free_ports_.size() < stages) {
    return Exhausted("the open streams would have over ", ports.size(), " stages together");
  }
  ++streams_;
  Ports opened;
  for (; opened.size() < stages; free_ports_.pop_back()) {
    PortRecord& record = ports[opened.emplace_back(free_ports_.back())];
    const std::scoped_lock record_lock(record.mutex);
    record.listener = listener;
  }
  return opened;
}

void Resources::ClosePorts(const Ports& opened) {
  const std::scoped_lock lock(mutex_);
  --streams_;
  for (const uint16_t port : opened) {
    free_ports_.push_back(port);
    const std::scoped_lock record_lock(ports[port].mutex);
    ports[port].listener.reset();
  }
}

uint32_t Resources::OpenStreams() const {
  const std::scoped_lock lock(mutex_);
  return streams_;
}

Buffer Resources::AllocateHost(size_t size) const {
  Buffer buffer = pinned->AllocateIfAmple(size);
  return buffer.data != nullptr ? buffer : AllocateHeap(size);
}

void Resources::Notify(uint16_t port) {
  std::unique_lock lock(ports[port].mutex);
  const std::shared_ptr<Listener> listener = ports[port].listener.lock();
  lock.unlock();
  if (listener != nullptr) listener->OnProgress();
}

}  // namespace hashmesh::device
