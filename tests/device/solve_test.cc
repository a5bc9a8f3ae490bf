#include "device/solve.h"

#include <gmock/gmock.h>

#include <random>
#include <span>

#include "tests/support/back_ends.h"

namespace hashmesh::test {
namespace {

using ::testing::ElementsAre;

struct Entry {
  uint32_t column;
  double value;
};
using Rows = std::vector<std::vector<Entry>>;

// Row i has `count(i)` entries up to `reach` columns back, and a diagonal that outweighs them, in any order.
template <class Count>
Rows RandomRows(uint32_t size, uint32_t reach, Count count) {
  std::mt19937 random(size + reach);
  Rows rows(size);
  for (uint32_t row = 0; row < size; ++row) {
    for (uint32_t i = 0; row != 0 && i < count(row); ++i) {
      rows[row].push_back({static_cast<uint32_t>(row - 1 - random() % std::min(row, reach)),
                           std::uniform_real_distribution(-1.0, 1.0)(random)});
    }
    rows[row].push_back({row, 1.0 + static_cast<double>(rows[row].size())});
    std::ranges::shuffle(rows[row], random);
  }
  return rows;
}

class Solve : public BackEndTest {
 protected:
  // In memory that both the test and the device reach.
  template <class T>
  std::span<T> Share(const std::vector<T>& values) {
    if (backend_ == nullptr) backend_ = *device::MakeBackend(GetParam(), 1);
    auto* shared = reinterpret_cast<T*>(
        memory_.emplace_back(*backend_->AllocateHost((values.size() + 1) * sizeof(T))).get());
    std::ranges::copy(values, shared);
    return {shared, values.size()};
  }

  template <class T>
  device::LowerMatrix<T> Compress(const Rows& rows) {
    std::vector<uint32_t> starts = {0};
    std::vector<uint32_t> columns;
    std::vector<T> values;
    for (const std::vector<Entry>& row : rows) {
      for (const Entry& entry : row) {
        columns.push_back(entry.column);
        values.push_back(entry.value);
      }
      starts.push_back(columns.size());
    }
    return {static_cast<uint32_t>(rows.size()), starts.back(), Share(starts).data(), Share(columns).data(),
            Share(values).data()};
  }

  template <class T>
  void ExpectForwardSubstitution(const Rows& rows, double tolerance) {
    constexpr T kAlpha = -1.5;
    std::vector<T> x;
    std::vector<double> expected;
    std::vector<uint32_t> levels;
    std::vector<uint32_t> level_sizes;
    for (uint32_t row = 0; row < rows.size(); ++row) {
      double rest = kAlpha * x.emplace_back(static_cast<T>(row % 7) - 3);
      double diagonal = 0;
      uint32_t level = 0;
      for (const auto [column, value] : rows[row]) {
        diagonal += column == row ? value : 0;
        if (column == row) continue;
        rest -= value * expected[column];
        level = std::max(level, levels[column] + 1);
      }
      expected.push_back(rest / diagonal);
      level_sizes.resize(std::max<size_t>(level_sizes.size(), level + 1));
      ++level_sizes[levels.emplace_back(level)];
    }

    auto solver = device::TriangularSolver<T>::Create(GetParam(), Compress<T>(rows));
    ASSERT_OK(solver);
    const std::span<T> right = Share(x);
    const std::span<T> first = Share(x);
    ASSERT_OK(solver->Solve(kAlpha, right.data(), first.data()));
    for (size_t row = 0; row < rows.size(); ++row) ASSERT_NEAR(first[row], expected[row], tolerance) << row;
    ASSERT_OK(solver->Solve(kAlpha, right.data(), right.data()));
    EXPECT_TRUE(std::ranges::equal(right, first));
    EXPECT_EQ(solver->Profile()->level_sizes, level_sizes);
  }

  std::string Refusal(const device::LowerMatrix<double>& matrix) {
    double* x = Share(std::vector<double>(matrix.rows, 1)).data();
    const absl::Status status = device::TriangularSolver<double>::Create(GetParam(), matrix)->Solve(1, x, x);
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    return std::string(status.message());
  }

  std::unique_ptr<device::Backend> backend_;
  std::vector<device::Backend::Memory> memory_;
};

TEST_P(Solve, AgreesWithForwardSubstitutionAndGivesTheSameBitsAgain) {
  const Rows matrices[] = {
      {},
      RandomRows(1, 1, [](uint32_t) { return 0U; }),
      RandomRows(5'003, 1, [](uint32_t) { return 1U; }),
      RandomRows(5'003, 40, [](uint32_t row) { return row % 9; }),
      RandomRows(300, 300, [](uint32_t row) { return row; }),
      RandomRows(20'011, 20'011, [](uint32_t row) { return row % 5'000 == 4'999 ? 10'000 : row % 4; })};
  for (const Rows& rows : matrices) {
    SCOPED_TRACE(rows.size());
    ExpectForwardSubstitution<float>(rows, 1e-4);
    ExpectForwardSubstitution<double>(rows, 1e-12);
  }
}

TEST_P(Solve, NamesTheFirstRowThatIsWrong) {
  Rows rows = RandomRows(5'000, 100, [](uint32_t) { return 3U; });
  rows[4'000] = {{3'999, 1}};
  EXPECT_EQ(Refusal(Compress<double>(rows)), "row 4000 has a zero or missing diagonal");
  rows[3'000] = {{3'000, 0}};
  EXPECT_EQ(Refusal(Compress<double>(rows)), "row 3000 has a zero or missing diagonal");
  rows[2'000].push_back({1'000'000, 1});
  EXPECT_EQ(Refusal(Compress<double>(rows)), "row 2000 has an entry above the diagonal");
  const device::LowerMatrix<double> matrix = Compress<double>(rows);
  const_cast<uint32_t*>(matrix.row_starts)[1'001] = matrix.entries + 1;
  EXPECT_EQ(Refusal(matrix), "row 1000 does not lie within the entries");
}

TEST_P(Solve, TakesNewValuesInTheSamePlaces) {
  const device::LowerMatrix<double> matrix = Compress<double>({{{0, 2}}, {{0, 1}, {1, 4}}});
  auto solver = device::TriangularSolver<double>::Create(GetParam(), matrix);
  const double* x = Share<double>({2, 9}).data();
  const std::span<double> y = Share<double>({0, 0});
  ASSERT_OK(solver->Solve(1, x, y.data()));
  EXPECT_THAT(std::vector(y.begin(), y.end()), ElementsAre(1, 2));
  const_cast<double*>(matrix.values)[1] = 5;
  ASSERT_OK(solver->Solve(1, x, y.data()));
  EXPECT_THAT(std::vector(y.begin(), y.end()), ElementsAre(1, 1));
}

HASHMESH_TEST_BACK_ENDS(Solve);

}  // namespace
}  // namespace hashmesh::test
