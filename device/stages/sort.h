// A merge sort of keys. kSortRuns makes and sorts the keys of `count` runs. kMergeRuns writes `count` keys of
// the next pass, in which pairs of neighbouring runs are merged.
#pragma once

#include "device/lanes/collectives.h"
#include "device/lanes/merge_sort.h"
#include "device/stages/record.h"
#include "device/stages/table.h"

namespace hashmesh::device {

// How many groups start at or before record `index` of the run.
HASHMESH_NODE uint32_t GroupOf(const SortRun& run, uint32_t index) {
  uint32_t group = CountOnes(run.heads[index / 32] << (31 - index % 32));
  for (uint32_t word = 0; word < index / 32; ++word) group += CountOnes(run.heads[word]);
  return group;
}

// How many records of the run come before record `index` in its group.
HASHMESH_NODE uint32_t RankInGroup(const SortRun& run, uint32_t index) {
  uint32_t word = index / 32;
  uint32_t heads = run.heads[word] & ~0U >> (31 - index % 32);
  while (heads == 0 && word != 0) heads = run.heads[--word];
  return index - (32 * word + BitWidth(heads | 1) - 1);
}

HASHMESH_NODE Step SortRuns(Work& work) {
  constexpr uint32_t kItems = kRunRecords / kWarpLanes;
  const SortRun* runs = FetchTable(work, work.tile.sort.runs, work.tile.count);
  auto& scratch = reinterpret_cast<uint32_t(&)[kWordsBeforeTable]>(work.words);
  const KeyOrder order{work.tile.sort.digests, work.tile.sort.order};
  HASHMESH_NO_UNROLL
  for (uint32_t i = 0; i < work.tile.count; ++i) {
    const SortRun& run = runs[i];
    Lanes<Items<Key, kItems>> keys;
    Each([&](uint32_t lane) {
      HASHMESH_UNROLL
      for (uint32_t item = 0; item < kItems; ++item) {
        const uint32_t index = Min(lane * kItems + item, run.count - 1);
        keys[lane].at[item] = order.KeyOf(run.first + index, GroupOf(run, index));
      }
    });
    StableSort(keys, run.count, Key{.group = ~0U}, order, scratch);
    const auto kept = Map([&](uint32_t lane) {
      uint32_t items = 0;
      for (uint32_t index = lane * kItems; index < Min((lane + 1) * kItems, run.count); ++index)
        items |= (RankInGroup(run, index) < work.tile.sort.k ? 1U : 0U) << index % kItems;
      return items;
    });
    const auto places = ExclusiveScan(Map([&](uint32_t lane) { return CountOnes(kept[lane]); }), 0U, Plus{});
    Each([&](uint32_t lane) {
      HASHMESH_UNROLL
      for (uint32_t item = 0; item < kItems; ++item) {
        if (HasLane(kept[lane], item))
          run.sorted[places[lane] + RankIn(kept[lane], item)] = keys[lane].at[item];
      }
    });
  }
  return {};
}

// One lane writes the merged keys from `first` to `end`, which lie within one pair of runs. A binary search
// along the merge path finds where in each run they begin.
HASHMESH_NODE void MergeSpan(const MergeArguments& arguments, uint32_t first, uint32_t end, Key* merged) {
  const KeyOrder less{arguments.digests, ByteOrder::kBigEndian};
  const Key* keys = arguments.from;
  const uint32_t start = first - first % (2 * arguments.width);
  const uint32_t middle = Min(start + arguments.width, arguments.size);
  const uint32_t stop = Min(middle + arguments.width, arguments.size);
  // With `left` the next key of the left run, that of the right is `middle + first - left`.
  uint32_t left = Max(start + (stop - middle), first) - (stop - middle);
  for (uint32_t high = Min(first, middle); left < high;) {
    const uint32_t guess = (left + high) / 2;
    if (less(keys[middle + first - guess - 1], keys[guess])) {
      high = guess;
    } else {
      left = guess + 1;
    }
  }
  uint32_t right = middle + first - left;
  constexpr Key kAfterAll{.group = ~0U};
  Key left_key = left < middle ? keys[left] : kAfterAll;
  Key right_key = right < stop ? keys[right] : kAfterAll;
  for (uint32_t out = first; out < end; ++out) {
    const bool from_right = less(right_key, left_key);
    merged[out] = from_right ? right_key : left_key;
    const uint32_t next = from_right ? ++right : ++left;
    const Key key = next < (from_right ? stop : middle) ? keys[next] : kAfterAll;
    left_key = from_right ? left_key : key;
    right_key = from_right ? key : right_key;
  }
}

HASHMESH_NODE Step MergeRuns(Work& work) {
  constexpr uint32_t kLaneKeys = kRunRecords / 2;
  const MergeArguments& arguments = work.tile.merge;
  const uint32_t end = arguments.first + work.tile.count;
  for (uint32_t row = arguments.first; row < end; row += kWarpLanes * kLaneKeys) {
    Each([&](uint32_t lane) {
      const uint32_t first = row + lane * kLaneKeys;
      if (first < end)
        MergeSpan(arguments, first, Min(first + kLaneKeys, end), reinterpret_cast<Key*>(work.output));
    });
  }
  return {};
}

}  // namespace hashmesh::device
