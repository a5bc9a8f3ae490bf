#include "tests/client/client_fixture.h"

#include <algorithm>
#include <map>

namespace hashmesh {

std::vector<Digest> Expected(v1::Algorithm algorithm, const test::Messages& messages) {
  static const std::map<v1::Algorithm, device::HashSpec> hashes = {{v1::ALGORITHM_SHA256, test::kSha256},
                                                                   {v1::ALGORITHM_SHA256D, test::kSha256d},
                                                                   {v1::ALGORITHM_SHA3_256, test::kSha3},
                                                                   {v1::ALGORITHM_KECCAK256, test::kKeccak},
                                                                   {v1::ALGORITHM_BLAKE3, test::kBlake3}};
  std::vector<Digest> digests(messages.size());
  for (size_t i = 0; i < messages.size(); ++i) {
    std::ranges::copy(test::Digest(hashes.at(algorithm), messages[i]), digests[i].begin());
  }
  return digests;
}

std::string Hex(const Digest& digest) { return test::Hex(std::string(digest.begin(), digest.end())); }

ResultHandler Collector::Handler() {
  return [this](const Results& results) {
    const std::scoped_lock lock(mutex_);
    EXPECT_EQ(results.first_index, digests_.size());
    digests_.insert(digests_.end(), results.digests.begin(), results.digests.end());
    grown_.notify_all();
    return absl::OkStatus();
  };
}

void Collector::WaitFor(size_t count) {
  std::unique_lock lock(mutex_);
  grown_.wait(lock, [&] { return digests_.size() >= count; });
}

std::vector<Digest> Collector::digests() {
  const std::scoped_lock lock(mutex_);
  return digests_;
}

}  // namespace hashmesh
