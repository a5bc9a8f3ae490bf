// The driver that runs `hashmesh` once on a cached file, which holds all the batches of a run.
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <fstream>

#include "bench/sweep/driver.h"

namespace hashmesh::bench {
namespace {

std::string Hex(const Digest& digest) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

class Command : public Driver {
 public:
  using Driver::Driver;

 private:
  double Send(size_t batches) override {
    std::vector<std::string> command = {Sibling("hashmesh"), "--server", rig_.daemon.address()};
    const std::string file = InputFile(rig_, job_, count_, batches);
    if (job_.kind == Kind::kIndex) {
      command.insert(command.end(), {"index", job_.text, job_.index(), file});
    } else {
      command.insert(command.end(),
                     {"run", job_.text, file, "--record-size", absl::StrCat(job_.message_bytes)});
      if (job_.group != 0) command.insert(command.end(), {"--group-size", absl::StrCat(job_.group)});
    }
    const double start = NowSeconds();
    Process process(command);
    process.Wait();
    const double seconds = NowSeconds() - start;
    process.output().ForEachLine([&](std::string_view line) {
      Check(1, [&](size_t /*only*/, uint64_t index) {
        return line.substr(0, line.find(" group=")) == Hex(DigestAt(index)) + AfterDigest(index);
      });
    });
    return seconds;
  }

  std::string AfterDigest(uint64_t index) const {
    switch (job_.operation) {
      case v1::OPERATION_INSERT:
        return " added";
      case v1::OPERATION_FIND:
        return absl::StrCat(" found value=", index);
      case v1::OPERATION_UPDATE:
        return " updated";
      case v1::OPERATION_REMOVE:
        return " removed";
      default:
        const std::optional<uint64_t> position = PositionAt(index);
        return position ? absl::StrCat(" position=", *position) : "";
    }
  }
};

}  // namespace

std::string InputFile(const Rig& rig, const Job& job, size_t count, size_t batches) {
  if (job.uses_index()) count *= std::exchange(batches, 1);
  const char* form = job.kind != Kind::kIndex ? "records" : job.takes_values() ? "entries" : "keys";
  std::string path = rig.settings.scratch / absl::StrCat(form, "-", count * job.message_bytes, "-", batches);
  if (std::filesystem::exists(path)) return path;
  std::ofstream file(path, std::ios::binary);
  if (job.kind == Kind::kIndex) {
    for (size_t i = 0; i < count; ++i)
      file << Hex(AsDigests(rig.pool)[i]) << (job.takes_values() ? absl::StrCat(" ", i, "\n") : "\n");
  } else {
    for (size_t i = 0; i < batches; ++i) file << rig.pool.bytes().substr(0, count * job.message_bytes);
  }
  if (!file.flush()) Must(absl::ErrnoToStatus(errno, path));
  return path;
}

std::unique_ptr<Driver> CommandDriver(Rig& rig, const Job& job, const Reference& reference, size_t count) {
  return std::make_unique<Command>(rig, job, reference, count);
}

}  // namespace hashmesh::bench
