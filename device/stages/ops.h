// The table of ops. `Rows` is GpuRows, or CpuRows for one instruction set.
#pragma once

#include "device/stages/hash_rows.h"

#ifndef __CUDACC__
#include "device/stages/hash_serial.h"
#endif

namespace hashmesh::device {

template <class Rows>
HASHMESH_NODE Step RunOp(Work& work) {
  switch (work.tile.op) {
#ifndef __CUDACC__
    case Op::kHashSerial:
    case Op::kJoinSubtrees:
      return HashSerial(work);
#endif
    default:
      return HashRows<Rows>(work);
  }
}

}  // namespace hashmesh::device
