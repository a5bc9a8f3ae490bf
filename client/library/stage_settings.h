// The settings of one stage in a pipeline's text: `KEY=VALUE` words, and bare words that are flags. A stage's
// parser takes those that it knows, and any left over are an error. Case does not matter, but to
// TakeExactText. For one thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace hashmesh {

// `what` names the number in an error.
absl::StatusOr<uint64_t> ParseNumber(const std::string& what, const std::string& text, uint64_t least,
                                     uint64_t most);

class StageSettings {
 public:
  // If there is a `main_key`, a bare first word is its value.
  static absl::StatusOr<StageSettings> Read(std::span<const std::string> words, const std::string& main_key);

  bool Has(const std::string& key) const { return values_.contains(key); }

  // Without a fallback, these require the setting. `wanted` says what its value should be.
  absl::StatusOr<std::string> TakeText(const std::string& key, const std::string& wanted);
  absl::StatusOr<std::string> TakeExactText(const std::string& key, const std::string& wanted);
  absl::StatusOr<uint32_t> TakeNumber(const std::string& key, uint32_t least,
                                      std::optional<uint32_t> fallback = std::nullopt);
  template <typename Choice>
  absl::StatusOr<Choice> TakeChoice(const std::string& key, const std::map<std::string, Choice>& choices,
                                    const std::string& wanted,
                                    std::optional<Choice> fallback = std::nullopt) {
    if (fallback && !Has(key)) return *fallback;
    const absl::StatusOr<std::string> text = TakeText(key, wanted);
    if (!text.ok()) return text.status();
    if (!choices.contains(*text)) return Refuse(key, wanted, *text);
    return choices.at(*text);
  }
  absl::StatusOr<bool> TakeFlag(const std::string& key);

  // The key of a setting that nothing took.
  std::optional<std::string> Leftover() const;

  static absl::Status Refuse(const std::string& key, const std::string& wanted, const std::string& given);

 private:
  // A flag has no value.
  std::map<std::string, std::optional<std::string>> values_;
};

}  // namespace hashmesh
