#include "result_printer.h"

#include <algorithm>

namespace hashmesh::command {

absl::Status PrintResults(const Results& results, ResultStyle style, Output& output) {
  const auto shown = [&](Digest digest) {
    if (style.reversed) std::ranges::reverse(digest);
    return digest;
  };
  for (size_t i = 0; i < results.message_digests.size(); ++i)
    output.Add("message ", shown(results.message_digests[i]), " position=", results.first_message + i, "\n");
  for (size_t i = 0, closed = 0; i < results.digests.size(); ++i) {
    while (closed < results.group_ends.size() && results.group_ends[closed] <= i) ++closed;
    output.Add(shown(results.digests[i]));
    if (!results.positions.empty()) output.Add(" position=", results.positions[i]);
    if (style.groups) output.Add(" group=", results.first_group + closed);
    output.Add("\n");
  }
  for (const uint64_t group : results.mutated_groups) output.Add("mutated group=", group, "\n");
  for (const Proof& proof : results.proofs) {
    output.Add("proof ", shown(proof.leaf), " position=", proof.position, " group=", proof.group,
               " leaf_index=", proof.leaf_index, " leaf_count=", proof.leaf_count, " siblings=");
    for (size_t i = 0; i < proof.siblings.size(); ++i)
      output.Add(i == 0 ? "" : ",", shown(proof.siblings[i]));
    output.Add("\n");
  }
  return output.Send();
}

}  // namespace hashmesh::command
