#include "bench/drivers/library.h"

#include <thread>

#include "bench/drivers/server.h"
#include "hashmesh/client.h"

namespace hashmesh::bench {
namespace {

Pipeline ToPipeline(const HashSpec& spec) {
  if (spec == kSha256d) return HashPipeline(v1::ALGORITHM_SHA256D);
  switch (spec.algorithm) {
    case device::Algorithm::kSha256:
      return HashPipeline(v1::ALGORITHM_SHA256, spec.rounds);
    case device::Algorithm::kSha3:
      return HashPipeline(v1::ALGORITHM_SHA3_256, spec.rounds);
    case device::Algorithm::kKeccak:
      return HashPipeline(v1::ALGORITHM_KECCAK256, spec.rounds);
    case device::Algorithm::kBlake3:
      return HashPipeline(v1::ALGORITHM_BLAKE3, spec.rounds);
  }
  std::abort();
}

// A client with one stream, which is sent a workload's messages lap after lap, and whose results are checked.
class Feed {
 public:
  Feed(const std::string& address, Transport transport, const Workload& workload)
      : messages_(workload.messages),
        checker_(workload.expected.span()),
        client_(Must(Client::Connect({.server = address, .transport = transport}))),
        stream_(client_.Open(ToPipeline(workload.spec), [this](const Results& results) {
          checker_.Check(results.digests.data(), results.digests.size());
          return absl::OkStatus();
        })) {}

  // The first call copies the messages into a buffer of the library's.
  void SendLap() {
    if (buffer_.size() == 0) {
      buffer_ = Must(client_.CreateBuffer(messages_.bytes().size()));
      messages_.CopyTo(buffer_.data());
    }
    Must(stream_.Send(buffer_, {buffer_.view(), messages_.one_size(), messages_.sizes()}));
    sent_ += messages_.count();
  }

  void AddLap() {
    for (size_t i = 0; i < messages_.count(); ++i) Must(stream_.Add(messages_[i]));
    sent_ += messages_.count();
  }

  void Flush() {
    Must(stream_.Flush());
    if (checker_.seen() != sent_) Fail("the stream gave the wrong number of results");
  }

 private:
  const Messages& messages_;
  Checker checker_;
  uint64_t sent_ = 0;
  Client client_;
  Buffer buffer_;
  Stream stream_;
};

Result TimeLaps(const Settings& settings, const Workload& workload, Transport transport, size_t laps,
                void (Feed::*lap)()) {
  DaemonProcess daemon(settings);
  Feed feed(daemon.address(), transport, workload);
  bool warm = false;
  return daemon.Report(TimePasses(settings, laps * workload.lap_work, [&] {
    for (size_t i = 0; i < laps; ++i) (feed.*lap)();
    feed.Flush();
    if (!std::exchange(warm, true)) daemon.StartClock();
  }));
}

}  // namespace

Result TimeSharedMemory(const Settings& settings, const Workload& workload, size_t laps) {
  return TimeLaps(settings, workload, Transport::kShared, laps, &Feed::SendLap);
}

Result TimeAdds(const Settings& settings, const Workload& workload) {
  return TimeLaps(settings, workload, Transport::kAuto, /*laps=*/2, &Feed::AddLap);
}

Figure TimeSocketRoundTrip(const Settings& settings, const std::string& address, const Workload& workload,
                           double quantile) {
  Feed feed(address, Transport::kSocket, workload);
  return TimeRoundTrips(settings, quantile, [&] {
    feed.SendLap();
    feed.Flush();
  });
}

double WhileLoaded(const std::string& address, const Workload& workload, absl::FunctionRef<void()> job) {
  Feed feed(address, Transport::kShared, workload);
  feed.SendLap();
  feed.Flush();

  const double start_seconds = NowSeconds();
  size_t laps = 0;
  {
    const std::jthread load([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++laps) feed.SendLap();
    });
    job();
  }
  feed.Flush();
  return laps * workload.lap_work / (NowSeconds() - start_seconds);
}

}  // namespace hashmesh::bench
