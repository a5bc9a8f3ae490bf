// kBelow writes a bit for each of `count` digests: whether it is at most the target. The bits fill whole
// 32-bit words.
#pragma once

#include "device/lanes/copy.h"
#include "device/node/work.h"
#include "device/stages/record.h"

namespace hashmesh::device {

HASHMESH_NODE Step Below(Work& work) {
  const BelowArguments& arguments = work.tile.below;
  const uint32_t count = work.tile.count;
  FetchBytes(work.words, arguments.target, kDigestBytes);
  const auto* target = reinterpret_cast<const uint8_t*>(work.words);
  uint32_t* mask = work.words + kDigestBytes / 4;
  for (uint32_t first = 0; first < count; first += kWarpLanes) {
    const uint32_t kept = Ballot([&](uint32_t lane) {
      const uint8_t* digest = arguments.digests + size_t{first + lane} * kDigestBytes;
      return first + lane < count && Compare(digest, arguments.order, target, ByteOrder::kBigEndian) <= 0;
    });
    Once([&] { mask[first / kWarpLanes] = kept; });
  }
  CopyBytes(work.output, mask, DivideUp(count, kWarpLanes) * 4);
  return {};
}

}  // namespace hashmesh::device
