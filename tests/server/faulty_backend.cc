// Linked with hashmeshd's `main`, this makes a daemon whose device gets the fault that $FAULT names at
// SIGUSR1.
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "common/status.h"
#include "device/backend.h"
#include "device/cpu/kernels.h"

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

}  // namespace
}  // namespace hashmesh::test

namespace hashmesh::device {

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(Device device, uint32_t cpu_nodes) {
  std::signal(SIGUSR1, [](int /*signal*/) { test::struck = true; });
  // Beside a GPU, the CPU's back end is made second, and stays sound.
  static const char* fault = std::getenv("FAULT");
  HASHMESH_ASSIGN_OR_RETURN(auto real, device == Device::kCuda
                                           ? MakeCudaBackend()
                                           : MakeCpuBackend(cpu_nodes, UsableCpuKernels().front()));
  return std::make_unique<test::FaultyBackend>(std::move(real), std::exchange(fault, "none"));
}

}  // namespace hashmesh::device
