#include <google/protobuf/text_format.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "commands.h"
#include "console.h"

namespace hashmesh::command {

absl::Status ShowStatus(const Client& client, const std::string& server) {
  const v1::DescribeResponse& daemon = client.description();
  const absl::Status shared = client.shared_memory();

  std::string text;
  const auto row = [&](const std::string& label, const auto&... value) {
    absl::StrAppendFormat(&text, "%-20s%s\n", label, absl::StrCat(value...));
  };
  row("server", server);
  row("version", daemon.version());
  row("device", daemon.device(), " (", daemon.device_name(), ")");
  row("nodes", daemon.nodes());
  row("algorithms", absl::StrJoin(daemon.algorithms(), " ", [](std::string* out, int algorithm) {
        out->append(AlgorithmName(static_cast<v1::Algorithm>(algorithm)));
      }));
  row("shared memory", shared.ok() ? "yes" : "no: ", shared.message());

  // By reflection, so that a new limit shows up by itself.
  text += "limits\n";
  const google::protobuf::Descriptor& limits = *v1::Limits::descriptor();
  for (int i = 0; i < limits.field_count(); ++i) {
    std::string value;
    google::protobuf::TextFormat::PrintFieldValueToString(daemon.limits(), limits.field(i), -1, &value);
    row(absl::StrCat("  ", limits.field(i)->name()), value);
  }
  return Print(text);
}

}  // namespace hashmesh::command
