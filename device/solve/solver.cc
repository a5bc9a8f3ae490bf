
#include <algorithm>
#include <numeric>

#include "common/status.h"
#include "device/check.h"
#include "device/solve/rows.h"
#include "device/solve/solve_device.h"

namespace hashmesh::device {
namespace {

// In level order, tiles of about this many levels run at once.
constexpr uint32_t kLevelsAtOnce = 8;

constexpr const char* kFaultTexts[] = {"does not lie within the entries", "has an entry above the diagonal",
                                       "has a zero or missing diagonal"};

uint32_t TilesOf(uint32_t rows) { return DivideUp<uint64_t>(rows, kWarpLanes); }

// The flags, the tallies and the spins lie end to end, so that one call clears them.
template <class T>
size_t FlagBytes(uint32_t rows) {
  return rows * sizeof(RowFlag<T>) + sizeof(SolveTallies) + TilesOf(rows) * sizeof(uint32_t);
}

template <class T>
SolveJob<T> JobFor(const LowerMatrix<T>& matrix, void* flags) {
  SolveJob<T> job{.matrix = matrix, .flags = static_cast<RowFlag<T>*>(flags), .tiles = TilesOf(matrix.rows)};
  job.tallies = reinterpret_cast<SolveTallies*>(job.flags + matrix.rows);
  job.spins = reinterpret_cast<uint32_t*>(job.tallies + 1);
  return job;
}

}  // namespace

template <class T>
TriangularSolver<T>::TriangularSolver(std::shared_ptr<SolveDevice> device, const LowerMatrix<T>& matrix)
    : device_(std::move(device)), matrix_(matrix) {}

template <class T>
absl::StatusOr<TriangularSolver<T>> TriangularSolver<T>::Create(Device device, const LowerMatrix<T>& matrix) {
  if (std::max(matrix.rows, matrix.entries) > INT32_MAX)
    return absl::InvalidArgumentError("a matrix must have under 2^31 rows and entries");
  const auto made = device == Device::kCuda ? MakeCudaSolveDevice() : MakeCpuSolveDevice();
  if (!made.ok()) return made.status();
  TriangularSolver solver(*made, matrix);
  const auto flags = solver.device_->Allocate(FlagBytes<T>(matrix.rows));
  if (!flags.ok()) return flags.status();
  const auto order = solver.device_->Allocate(matrix.rows * sizeof(uint32_t));
  if (!order.ok()) return order.status();
  solver.flags_ = *flags;
  solver.order_ = *order;
  return solver;
}

template <class T>
absl::Status TriangularSolver<T>::Solve(T alpha, const T* x, T* y) {
  const bool second = first_time_ && !by_level_;
  absl::Status status = second ? Analyze() : absl::OkStatus();
  SolveJob<T> job = JobFor(matrix_, flags_.get());
  job.alpha = alpha;
  job.x = x;
  job.y = y;
  job.tiles_at_once = job.tiles;
  if (by_level_.value_or(second && status.ok())) {
    job.order = static_cast<const uint32_t*>(order_.get());
    job.tiles_at_once = kLevelsAtOnce * job.tiles / std::max<size_t>(profile_->level_sizes.size(), 1);
  }
  const auto start = std::chrono::steady_clock::now();
  SolveTallies tallies{};
  if (status.ok()) status = device_->Zero(job.flags, FlagBytes<T>(matrix_.rows));
  if (status.ok() && matrix_.rows != 0) status = device_->Run(job);
  if (status.ok()) status = device_->Copy(&tallies, job.tallies, sizeof(tallies));
  if (const uint32_t* first = std::ranges::max_element(tallies.faulty); *first != 0)
    return Invalid("row ", ~*first, " ", kFaultTexts[first - tallies.faulty]);
  const auto time = std::chrono::steady_clock::now() - start;
  if (status.ok() && second) by_level_ = time < *first_time_;
  if (status.ok() && !first_time_) first_time_ = time;
  return status;
}

template <class T>
absl::StatusOr<GraphProfile> TriangularSolver<T>::Profile() {
  Check(first_time_.has_value(), "a solve has succeeded");
  if (absl::Status status = Analyze(); !status.ok()) return status;
  return *profile_;
}

// Sorts the rows by the levels that the first solve left in their flags.
template <class T>
absl::Status TriangularSolver<T>::Analyze() {
  if (profile_) return absl::OkStatus();
  const SolveJob<T> job = JobFor(matrix_, flags_.get());
  std::vector<RowFlag<T>> flags(matrix_.rows);
  std::vector<uint32_t> spins(job.tiles);
  absl::Status status = device_->Copy(flags.data(), job.flags, flags.size() * sizeof(flags[0]));
  status.Update(device_->Copy(spins.data(), job.spins, spins.size() * sizeof(spins[0])));
  if (!status.ok()) return status;

  GraphProfile profile{.spins = std::accumulate(spins.begin(), spins.end(), uint64_t{0})};
  std::vector<uint32_t>& sizes = profile.level_sizes;
  for (const RowFlag<T>& flag : flags) {
    const uint32_t level = flag.level();
    if (level > sizes.size()) sizes.resize(level);
    ++sizes[level - 1];
  }
  std::vector<uint32_t> places(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), places.begin(), 0U);
  std::vector<uint32_t> order(matrix_.rows);
  for (uint32_t row = 0; row < matrix_.rows; ++row) order[places[flags[row].level() - 1]++] = row;
  status = device_->Copy(order_.get(), order.data(), order.size() * sizeof(order[0]));
  if (!status.ok()) return status;
  profile_ = std::move(profile);
  return status;
}

template class TriangularSolver<float>;
template class TriangularSolver<double>;

}  // namespace hashmesh::device
