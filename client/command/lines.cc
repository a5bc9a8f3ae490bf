#include "lines.h"

#include <string>

#include "common/status.h"
#include "common/text_file.h"

namespace hashmesh::command {
namespace {

constexpr size_t kLongestTextLineBytes = size_t{256} << 20;

}  // namespace

absl::Status ForEachTextLine(Input& input, absl::FunctionRef<absl::Status(std::string_view, uint64_t)> take,
                             absl::FunctionRef<absl::Status()> before_wait) {
  uint64_t number = 1;
  const auto at_line = [&](const absl::Status& failure) {
    return Annotate(absl::StrCat(input.name(), ": line ", number), failure);
  };
  const auto give = [&](std::string_view whole, bool has_end) {
    HASHMESH_ASSIGN_OR_RETURN(std::string_view line, WithoutByteOrderMark(whole));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!has_end && line.find('\r') != std::string_view::npos)
      return Invalid("lines end with CR alone; save the file with LF or CRLF line ends");
    return take(line, number);
  };

  std::string begun;  // A line that began in an earlier chunk.
  HASHMESH_TRY(input.ForEachChunk([&](std::string_view rest) {
    if (begun.size() + std::min(rest.find('\n'), rest.size()) > kLongestTextLineBytes)
      return at_line(Invalid("over ", kLongestTextLineBytes >> 20, " MiB long"));
    for (; const std::optional<std::string_view> line = TakeLine(rest); ++number) {
      const absl::Status given = give(begun.empty() ? *line : begun.append(*line), /*has_end=*/true);
      if (!given.ok()) return at_line(given);
      begun.clear();
    }
    begun += rest;
    return before_wait();
  }));
  if (begun.empty()) return absl::OkStatus();
  const absl::Status given = give(begun, /*has_end=*/false);
  return given.ok() ? given : at_line(given);
}

}  // namespace hashmesh::command
