#include "stage_settings.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"

namespace hashmesh {

absl::StatusOr<uint64_t> ParseNumber(const std::string& what, const std::string& text, uint64_t least,
                                     uint64_t most) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() && number >= least && number <= most) {
    return number;
  }
  return StageSettings::Refuse(what, absl::StrCat("a whole number from ", least, " to ", most), text);
}

absl::StatusOr<StageSettings> StageSettings::Read(std::span<const std::string> words,
                                                  const std::string& main_key) {
  StageSettings settings;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    std::string key = absl::AsciiStrToLower(word.substr(0, equals));
    std::optional<std::string> value;
    if (equals != std::string::npos) {
      value = word.substr(equals + 1);
    } else if (&word == words.data() && !main_key.empty()) {
      key = main_key;
      value = word;
    }
    if (key.empty()) return Invalid("a setting is KEY=VALUE, with no space around '='");
    if (!settings.values_.emplace(key, value).second) return Invalid(key + " is set twice");
  }
  return settings;
}

absl::StatusOr<std::string> StageSettings::TakeText(const std::string& key, const std::string& wanted) {
  HASHMESH_ASSIGN_OR_RETURN(const std::string text, TakeExactText(key, wanted));
  return absl::AsciiStrToLower(text);
}

absl::StatusOr<std::string> StageSettings::TakeExactText(const std::string& key, const std::string& wanted) {
  const auto setting = values_.extract(key);
  if (setting.empty() || !setting.mapped()) {
    return Invalid("give ", key, "=VALUE, where VALUE is ", wanted);
  }
  return *setting.mapped();
}

absl::StatusOr<uint32_t> StageSettings::TakeNumber(const std::string& key, uint32_t least,
                                                   std::optional<uint32_t> fallback) {
  if (fallback && !Has(key)) return *fallback;
  HASHMESH_ASSIGN_OR_RETURN(const std::string text, TakeText(key, "a whole number"));
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t number, ParseNumber(key, text, least, UINT32_MAX));
  return static_cast<uint32_t>(number);
}

absl::StatusOr<bool> StageSettings::TakeFlag(const std::string& key) {
  const auto setting = values_.extract(key);
  if (setting.empty()) return false;
  if (setting.mapped()) return Invalid(key + " takes no value");
  return true;
}

std::optional<std::string> StageSettings::Leftover() const {
  if (values_.empty()) return std::nullopt;
  return values_.begin()->first;
}

absl::Status StageSettings::Refuse(const std::string& key, const std::string& wanted,
                                   const std::string& given) {
  return Invalid(key, " is '", given, "', but must be ", wanted);
}

}  // namespace hashmesh
