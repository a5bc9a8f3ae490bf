#include "absl/strings/str_cat.h"
#include "commands.h"
#include "common/status.h"
#include "console.h"

namespace hashmesh::command {

absl::Status ListIndexes(const Client& client) {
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

}  // namespace hashmesh::command
