// The command's standard output and standard error. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace hashmesh::command {

// Writes all of `text` to standard output, unbuffered.
absl::Status Print(std::string_view text);

// Writes "hashmesh: `message`" as a line of standard error.
void Complain(const std::string& message);
void Complain(const absl::Status& status);

// A name as it goes into a message: quoted and escaped unless it is plain, so that it cannot act on a
// terminal.
std::string Quote(std::string_view name);

}  // namespace hashmesh::command
