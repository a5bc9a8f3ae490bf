#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <future>
#include <optional>
#include <random>

#include "absl/strings/str_format.h"
#include "commands.h"
#include "common/status.h"
#include "console.h"

namespace hashmesh::command {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t kSharedBatchBytes = uint64_t{8} << 20;
constexpr uint64_t kSocketBatchBytes = uint64_t{1} << 20;
constexpr uint64_t kMostBatchBytes = uint64_t{4} << 30;

void FillRandomly(const Buffer& buffer) {
  std::mt19937_64 random(buffer.size());
  for (size_t offset = 0; offset < buffer.size(); offset += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(buffer.data() + offset, &word, std::min(sizeof(word), buffer.size() - offset));
  }
}

// One stream, on a connection of its own, that sends one batch again and again.
class Load {
 public:
  explicit Load(const BenchOptions& options) : options_(options) {}

  // Also warms up, so that no connection or region is made on the clock.
  absl::Status Start(ClientOptions connection, const Pipeline& pipeline) {
    connection.connections = 1;
    HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));
    const uint64_t room_bytes = std::max<uint64_t>(options_.message_bytes, sizeof(Digest));
    const uint64_t usual_bytes = client.shared_memory().ok() ? kSharedBatchBytes : kSocketBatchBytes;
    batch_messages_ = options_.batch_messages != 0 ? options_.batch_messages
                                                   : std::max<uint64_t>(usual_bytes / room_bytes, 1);
    if (batch_messages_ > kMostBatchBytes / room_bytes) {
      return absl::InvalidArgumentError("--batch times --message-size must be at most 4 GiB");
    }
    HASHMESH_ASSIGN_OR_RETURN(buffer_, client.CreateBuffer(batch_messages_ * options_.message_bytes));
    FillRandomly(buffer_);
    stream_ = client.Open(
        pipeline, [this](const Results& results) { return Take(results); },
        {.batch_bytes = batch_messages_ * room_bytes, .batches_in_flight = options_.batches_in_flight});
    for (size_t i = 0; i < options_.batches_in_flight; ++i) HASHMESH_TRY(Send());
    HASHMESH_TRY(stream_->Flush());
    latencies_us_.clear();
    return absl::OkStatus();
  }

  absl::Status RunUntil(Clock::time_point deadline) {
    do {
      HASHMESH_TRY(Send());
    } while (Clock::now() < deadline);
    return stream_->Finish();
  }

  bool shared() const { return buffer_.shared(); }
  uint64_t batch_messages() const { return batch_messages_; }
  // One for each batch.
  const std::vector<float>& latencies_us() const { return latencies_us_; }

 private:
  absl::Status Send() {
    return stream_->Send(buffer_, {.data = buffer_.view(), .message_size = options_.message_bytes});
  }

  // Comparing every digest would make this client the bottleneck, so it compares the ends of each answer.
  absl::Status Take(const Results& results) {
    const uint64_t end = results.first_index + results.digests.size();
    if (end <= batch_messages_) {
      first_answer_.insert(first_answer_.end(), results.digests.begin(), results.digests.end());
    } else if (results.digests.front() != first_answer_[results.first_index % batch_messages_] ||
               results.digests.back() != first_answer_[(end - 1) % batch_messages_]) {
      return absl::DataLossError("the daemon gave two different digests for one message");
    }
    if (end % batch_messages_ == 0) {
      latencies_us_.push_back(std::chrono::duration<float, std::micro>(results.round_trip).count());
    }
    return absl::OkStatus();
  }

  const BenchOptions& options_;
  uint64_t batch_messages_ = 0;
  Buffer buffer_;
  std::vector<Digest> first_answer_;
  std::vector<float> latencies_us_;
  std::optional<Stream> stream_;
};

absl::Status Report(const BenchOptions& options, const std::deque<Load>& loads, double seconds) {
  std::vector<float> latencies_us;
  double messages = 0;
  for (const Load& load : loads) {
    latencies_us.insert(latencies_us.end(), load.latencies_us().begin(), load.latencies_us().end());
    messages += static_cast<double>(load.latencies_us().size() * load.batch_messages());
  }
  std::ranges::sort(latencies_us);
  const auto percentile = [&](double share) {
    return latencies_us[static_cast<size_t>(std::ceil(share * static_cast<double>(latencies_us.size()))) - 1];
  };
  const auto shared = static_cast<size_t>(std::ranges::count_if(loads, &Load::shared));
  const std::string report = absl::StrFormat(
      "load        %s, %d-byte messages, %d a batch, %d in flight\n"
      "streams     %d through shared memory, %d through the socket\n"
      "throughput  %.3f M msg/s, %.3f GB/s, %.0f batches/s over %.2f s\n"
      "latency     p50 %.1f us, p90 %.1f us, p99 %.1f us, p99.9 %.1f us, max %.1f us\n",
      options.algorithm, options.message_bytes, loads.front().batch_messages(), options.batches_in_flight,
      shared, loads.size() - shared, messages / seconds / 1e6,
      messages * static_cast<double>(options.message_bytes) / seconds / 1e9,
      static_cast<double>(latencies_us.size()) / seconds, seconds, percentile(0.5), percentile(0.9),
      percentile(0.99), percentile(0.999), percentile(1));
  return Print(report);
}

}  // namespace

absl::Status Bench(const ClientOptions& connection, const BenchOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const v1::Algorithm algorithm, ParseAlgorithm(options.algorithm));
  std::deque<Load> loads;
  while (loads.size() < options.streams) {
    HASHMESH_TRY(loads.emplace_back(options).Start(connection, HashPipeline(algorithm, options.iterations)));
  }

  const Clock::time_point start = Clock::now();
  const auto length =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options.seconds));
  std::vector<std::future<absl::Status>> runs;
  runs.reserve(loads.size());
  for (Load& load : loads)
    runs.push_back(std::async(std::launch::async, &Load::RunUntil, &load, start + length));
  for (std::future<absl::Status>& run : runs) HASHMESH_TRY(run.get());
  return Report(options, loads, std::chrono::duration<double>(Clock::now() - start).count());
}

}  // namespace hashmesh::command
