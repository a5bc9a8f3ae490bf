// One stage's way into one mesh: the slots it holds, and the notes it has yet to post. Its stream's thread
// calls it.
#pragma once

#include <absl/container/inlined_vector.h>

#include "device/host/mesh.h"

namespace hashmesh::device {

class Port {
 public:
  Port(Mesh& mesh, uint16_t index) : mesh_(mesh), index_(index) {}
  // Needs every slot given back.
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  // Fills in the tile's slot, port and turn, or returns false if the port holds its share of slots. It always
  // has one for the first tile. A tile without a cell only ever gets one of the port's own, so a stalled
  // stream holds nothing that another could use.
  bool TakeSlot(Tile& tile, Load load, bool has_cell);
  void GiveBack(const Tile& tile, bool posted);

  void Post(const Tile& tile);
  void PostRoom(const Tile& tile);
  void PostCancel();

  // Sends the notes on their way, and returns borrowed slots that are not needed.
  void Flush();

  // The tile's receipt, if it has ended.
  [[nodiscard]] std::optional<Receipt> Ended(const Tile& tile) const {
    const Receipt receipt = mesh_.ReceiptOf(tile.slot);
    return receipt.turn == tile.turn ? std::optional(receipt) : std::nullopt;
  }

  void Prefetch(const Tile& tile) const { mesh_.PrefetchReceipt(tile.slot); }
  bool Watch(const Tile& tile) { return mesh_.Watch(tile); }

 private:
  static constexpr uint32_t kAllOwn = (1U << kOwnSlots) - 1;

  struct Borrowed {
    size_t in_use = 0;
    std::vector<FreeSlot> spare;
  };

  std::optional<FreeSlot> Borrow(Load load);
  void SendNotes();

  Mesh& mesh_;
  const uint16_t index_;
  uint32_t free_own_ = kAllOwn;
  bool cancelled_ = false;
  std::array<Borrowed, 2> borrowed_;
  absl::InlinedVector<Tile, 4> notes_;
};

}  // namespace hashmesh::device
