#include <algorithm>
#include <array>
#include <charconv>

#include "commands.h"
#include "common/status.h"
#include "console.h"
#include "hex.h"
#include "lines.h"
#include "output.h"

namespace hashmesh::command {
namespace {

// What may stand between a key and its value, as people and spreadsheets write them. Comparing with each
// would branch unpredictably on a key's digits.
bool IsSeparator(uint8_t c) {
  static constexpr std::array<bool, 256> kSeparators = [] {
    std::array<bool, 256> table{};
    for (const uint8_t separator : {' ', '\t', ',', ';'}) table[separator] = true;
    return table;
  }();
  return kSeparators[c];
}

// For a key that was not there, and for one that was.
std::array<std::string_view, 2> Words(v1::Operation operation) {
  if (operation == v1::OPERATION_INSERT) return {"added", "present"};
  if (operation == v1::OPERATION_FIND) return {"missing", "found"};
  return {"missing", operation == v1::OPERATION_UPDATE ? "updated" : "removed"};
}

absl::Status PrintKeys(const KeyResults& results, Output& output) {
  const std::array<std::string_view, 2> words = Words(results.operation);
  for (size_t i = 0; i < results.keys.size(); ++i) {
    const bool found = results.found[i] != 0;
    output.Add(results.keys[i], " ", words[found]);
    if (found && !results.values.empty()) output.Add(" value=", results.values[i]);
    output.Add("\n");
  }
  return output.Send();
}

// Removes the first field of `line`, less any quotes around it.
std::string_view TakeField(std::string_view& line) {
  while (!line.empty() && IsSeparator(line.front())) line.remove_prefix(1);
  std::string_view field(line.begin(), std::ranges::find_if(line, [](char c) { return IsSeparator(c); }));
  line.remove_prefix(field.size());
  if (field.size() >= 2 && field.starts_with('"') && field.ends_with('"'))
    field = field.substr(1, field.size() - 2);
  return field;
}

// The lines that are read and not yet sent.
class KeyLines {
 public:
  explicit KeyLines(bool has_values) : has_values_(has_values) {}

  absl::Status Read(std::string_view line) {
    const std::string_view key = TakeField(line);
    const std::string_view value = has_values_ ? TakeField(line) : "";
    const std::string_view rest = TakeField(line);
    if (key.empty() && value.empty() && rest.empty()) return absl::OkStatus();
    Digest digest;
    HASHMESH_TRY(FromHex(WithoutHexPrefix(key), "a key", digest));
    if (!rest.empty()) {
      return Invalid("a line holds ", has_values_ ? "a key and its value" : "only a key", ", but ",
                     Quote(rest), " follows");
    }
    if (has_values_) HASHMESH_TRY(ReadValue(value));
    keys_.push_back(digest);
    return absl::OkStatus();
  }

  absl::Status Send(v1::Operation operation, IndexStream& stream) {
    absl::Status sent = stream.Add(operation, keys_, values_);
    keys_.clear();
    values_.clear();
    return sent;
  }

 private:
  absl::Status ReadValue(std::string_view text) {
    if (text.empty()) return Invalid("this index is a map, so a value must follow the key");
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      return Invalid("the value is ", Quote(text), ", but must be a whole number from 0 to ", UINT64_MAX);
    }
    values_.push_back(value);
    return absl::OkStatus();
  }

  const bool has_values_;
  std::vector<Digest> keys_;
  std::vector<uint64_t> values_;
};

}  // namespace

absl::Status ApplyToIndex(const Client& client, const IndexCommandOptions& options, v1::Operation operation) {
  HASHMESH_ASSIGN_OR_RETURN(Input input, Input::Open(options.file));
  Output output;
  const auto print = [&](const KeyResults& results) { return PrintKeys(results, output); };
  HASHMESH_ASSIGN_OR_RETURN(IndexStream stream, client.OpenIndex(options.name, print));

  KeyLines lines(!stream.keys_only() &&
                 (operation == v1::OPERATION_INSERT || operation == v1::OPERATION_UPDATE));
  const auto send = [&] { return lines.Send(operation, stream); };
  absl::Status read = ForEachTextLine(
      input, [&](std::string_view line, uint64_t /*number*/) { return lines.Read(line); }, send);
  // So the lines before a bad one all take effect, on every run.
  absl::Status answered = send();
  answered.Update(stream.Finish());
  HASHMESH_TRY(output.Flush());
  return answered.ok() ? read : answered;
}

}  // namespace hashmesh::command
