#include <array>
#include <charconv>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "commands.h"
#include "common/status.h"
#include "console.h"
#include "hex.h"
#include "input.h"

namespace hashmesh::command {
namespace {

// What may stand between a key and its value, as people and spreadsheets write them.
constexpr std::string_view kSeparators = " \t,;";

// For a key that was not there, and for one that was.
std::array<const char*, 2> Words(v1::Operation operation) {
  if (operation == v1::OPERATION_INSERT) return {"added", "present"};
  if (operation == v1::OPERATION_FIND) return {"missing", "found"};
  return {"missing", operation == v1::OPERATION_UPDATE ? "updated" : "removed"};
}

absl::Status PrintResults(const KeyResults& results) {
  const std::array<const char*, 2> words = Words(results.operation);
  std::string text;
  for (size_t i = 0; i < results.keys.size(); ++i) {
    const bool found = results.found[i] != 0;
    absl::StrAppend(&text, ToHex(results.keys[i]), " ", words[found]);
    if (found && !results.values.empty()) absl::StrAppend(&text, " value=", results.values[i]);
    text += '\n';
  }
  return Print(text);
}

// Removes the first field of `line`, less any quotes around it.
std::string_view TakeField(std::string_view& line) {
  line.remove_prefix(std::min(line.find_first_not_of(kSeparators), line.size()));
  std::string_view field = line.substr(0, line.find_first_of(kSeparators));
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
    HASHMESH_TRY(FromPrefixedHex(key, bytes_));
    if (bytes_.size() != sizeof(Digest)) {
      return absl::InvalidArgumentError(
          absl::StrCat("a key has ", kHexDigestChars, " hex digits, not ", 2 * bytes_.size()));
    }
    if (!rest.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("a line holds ",
                                                     has_values_ ? "a key and its value" : "only a key",
                                                     ", but ", Quote(rest), " follows"));
    }
    if (has_values_) HASHMESH_TRY(ReadValue(value));
    std::memcpy(keys_.emplace_back().data(), bytes_.data(), sizeof(Digest));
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
    if (text.empty())
      return absl::InvalidArgumentError("this index is a map, so a value must follow the key");
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the value is ", Quote(text), ", but must be a whole number from 0 to ", UINT64_MAX));
    }
    values_.push_back(value);
    return absl::OkStatus();
  }

  const bool has_values_;
  std::string bytes_;
  std::vector<Digest> keys_;
  std::vector<uint64_t> values_;
};

}  // namespace

absl::Status CreateIndex(const ClientOptions& connection, const IndexCommandOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));
  return client.CreateIndex(options.name, options.create);
}

absl::Status DropIndex(const ClientOptions& connection, const IndexCommandOptions& options) {
  HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));
  return client.DropIndex(options.name);
}

absl::Status ListIndexes(const ClientOptions& connection) {
  HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<v1::IndexInfo> indexes, client.ListIndexes());
  std::string text;
  for (const v1::IndexInfo& index : indexes) {
    absl::StrAppend(&text, Quote(index.name()), index.keys_only() ? " set" : " map",
                    index.ephemeral() ? " ephemeral" : " durable", " keys=", index.keys(),
                    " memory_bytes=", index.memory_bytes(), " disk_bytes=", index.disk_bytes(),
                    " lookups=", index.lookups(), " hits=", index.hits());
    if (!index.failure().empty()) absl::StrAppend(&text, " failure=", Quote(index.failure()));
    text += '\n';
  }
  return Print(text);
}

absl::Status ApplyToIndex(const ClientOptions& connection, const IndexCommandOptions& options,
                          v1::Operation operation) {
  HASHMESH_ASSIGN_OR_RETURN(Input input, Input::Open(options.file));
  HASHMESH_ASSIGN_OR_RETURN(const Client client, Client::Connect(connection));
  HASHMESH_ASSIGN_OR_RETURN(IndexStream stream, client.OpenIndex(options.name, PrintResults));

  KeyLines lines(!stream.keys_only() &&
                 (operation == v1::OPERATION_INSERT || operation == v1::OPERATION_UPDATE));
  input.BeforeRead([&] { return lines.Send(operation, stream); });
  absl::Status read = input.ForEachTextLine([&](std::string_view line, uint64_t number) {
    const absl::Status status = lines.Read(line);
    return status.ok() ? status : input.AtLine(number, status);
  });
  // So the lines before a bad one all take effect, on every run.
  HASHMESH_TRY(lines.Send(operation, stream));
  HASHMESH_TRY(stream.Finish());
  return read;
}

}  // namespace hashmesh::command
