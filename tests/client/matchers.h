// Checks on statuses, and messages from text.
#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace hashmesh {

inline auto Fails(absl::StatusCode code, const std::string& cause = "") {
  return testing::AllOf(testing::Property("code", &absl::Status::code, code),
                        testing::ResultOf([](const absl::Status& status) { return status.ToString(); },
                                          testing::HasSubstr(cause)));
}

// The value, or an exception that fails the test.
template <typename T>
T Value(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) throw std::runtime_error(text);
  return message;
}

}  // namespace hashmesh
