// Hashes many files at once, and reports them in order. It has its own threads, which end before it returns.
#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "file_streamer.h"

namespace hashmesh::command {

// Returns the text to print for a file. It is called on the caller's thread.
using FileReporter = absl::FunctionRef<std::string(size_t file, const FileDigest& digest)>;

// "-" is standard input. A file that cannot be read is reported like any other, after all text before it is
// printed. Only a failure of the daemon or of standard output stops the work.
absl::Status HashFiles(const Client& client, const Pipeline& pipeline, std::span<const std::string> paths,
                       FileReporter report);

}  // namespace hashmesh::command
