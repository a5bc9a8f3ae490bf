// Runs the tests. With `--faulty-daemon FAULT` and then hashmeshd's flags, it is instead a daemon whose
// device gets that fault at SIGUSR1.
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "common/status.h"
#include "device/backend.h"
#include "server/program.h"

namespace hashmesh::test {
namespace {

std::atomic<bool> struck = false;

class FaultyBackend : public device::Backend {
 public:
  FaultyBackend(std::unique_ptr<Backend> real, std::string_view fault)
      : real_(std::move(real)), fault_(fault), info_(real_->info()) {
    info_.hang_time = std::chrono::seconds(1);
  }

  absl::Status Read(uint64_t* from, std::span<uint64_t> to) override {
    return Has("error") ? absl::UnavailableError("an illegal memory access was encountered")
                        : real_->Read(from, to);
  }

  absl::Status Start(const device::MeshView& view, const std::function<void(uint32_t)>& tile_ended) override {
    hung_ = Has("hang");
    for (const Memory& memory : small_) {
      // The self-test's message loses a bit on its way to the nodes.
      if (Has("flip") && memcmp(memory.get(), "abc", 3) == 0) memory.get()[40] ^= 1;
    }
    return hung_ ? absl::OkStatus() : real_->Start(view, tile_ended);
  }

  absl::Status Join() override {
    while (hung_) pause();
    return real_->Join();
  }

  absl::StatusOr<Memory> AllocateHost(size_t size) override {
    absl::StatusOr<Memory> memory = real_->AllocateHost(size);
    if (memory.ok() && size < 8192) small_.push_back(*memory);
    return memory;
  }

  [[nodiscard]] const device::BackendInfo& info() const override { return info_; }
  absl::StatusOr<Memory> AllocateDevice(size_t size) override { return real_->AllocateDevice(size); }
  absl::Status Pin(void* pages, size_t size) override { return real_->Pin(pages, size); }
  void Unpin(void* pages) override { real_->Unpin(pages); }
  [[nodiscard]] bool CallsHost() const override { return real_->CallsHost(); }
  void Wake() override { real_->Wake(); }

 private:
  [[nodiscard]] bool Has(std::string_view fault) const {
    return fault_.starts_with(fault) && (struck || fault_.ends_with("-at-once"));
  }

  const std::unique_ptr<Backend> real_;
  const std::string_view fault_;
  device::BackendInfo info_;
  std::vector<Memory> small_;
  bool hung_ = false;
};

int RunFaultyDaemon(int argc, char** argv) {
  std::signal(SIGUSR1, [](int /*signal*/) { struck = true; });
  // Beside a GPU, the CPU's back end is made second, and stays sound.
  const char* fault = argv[0];
  const auto make = [&](device::Device device,
                        uint32_t nodes) -> absl::StatusOr<std::unique_ptr<device::Backend>> {
    HASHMESH_ASSIGN_OR_RETURN(auto real, device::MakeBackend(device, nodes));
    return std::make_unique<FaultyBackend>(std::move(real), std::exchange(fault, "none"));
  };
  return server::RunProgram(argc, argv, make);
}

}  // namespace
}  // namespace hashmesh::test

int main(int argc, char** argv) {
  if (argc > 2 && argv[1] == std::string_view("--faulty-daemon"))
    return hashmesh::test::RunFaultyDaemon(argc - 2, argv + 2);
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
