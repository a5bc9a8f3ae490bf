// Reads a tile's table across the link in one go.
#pragma once

#include "device/lanes/copy.h"
#include "device/node/work.h"

namespace hashmesh::device {

// The copy lies at the end of the scratch words, and leaves this many free before it.
inline constexpr uint32_t kWordsBeforeTable = 1024;

template <class Entry>
HASHMESH_NODE const Entry* FetchTable(Work& work, const Entry* table, uint32_t count) {
  static_assert(sizeof(Entry) == 32 &&
                kWordsBeforeTable * 4 + kTableEntries * sizeof(Entry) <= sizeof(work.words));
  FetchBytes(work.words + kWordsBeforeTable, table, count * sizeof(Entry));
  return reinterpret_cast<const Entry*>(work.words + kWordsBeforeTable);
}

}  // namespace hashmesh::device
