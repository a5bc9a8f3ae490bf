// Prints a stream's results as the lines that docs/command.md describes. One thread at a time may call it.
#pragma once

#include <string>

#include "hashmesh/stream.h"

namespace hashmesh::command {

class ResultPrinter {
 public:
  struct Style {
    // Results name their group.
    bool groups = false;
    // Digests are written last byte first.
    bool reversed = false;
  };

  explicit ResultPrinter(Style style) : style_(style) {}

  // A failure is standard output's.
  absl::Status Print(const Results& results);

 private:
  absl::Status PrintBare(std::span<const Digest> digests);
  absl::Status AppendRecords(const Results& results);
  absl::Status AppendProof(const Proof& proof);
  void AppendDigest(Digest digest);
  // Writes the text once there is enough of it.
  absl::Status EndLine();
  absl::Status Write();

  const Style style_;
  std::string text_;
};

}  // namespace hashmesh::command
