// The host's half of a stage that reads records, and needs several steps for them.
//
// It works in rounds. A round takes all the batches that are waiting, so rounds grow as the stage falls
// behind and the cost of a step is spread over more records. A kind of stage describes a round as a Script:
// waves of tiles with a barrier between them, and then each batch's results in order. Its records stay in the
// main device's memory.
#pragma once

#include <algorithm>
#include <span>

#include "device/host/script_stage.h"

namespace hashmesh::device {

// Records end to end in device memory, that can be added at the back and dropped at the front.
struct Stash {
  Buffer digests;
  Buffer positions;  // If it keeps them.
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] uint64_t size() const { return end - begin; }
  [[nodiscard]] uint8_t* Digest(uint64_t index) const {
    return digests.data.get() + (begin + index) * kDigestBytes;
  }
  [[nodiscard]] uint64_t* Position(uint64_t index) const { return positions.As<uint64_t>() + begin + index; }

  // No tile may be using the records.
  void Drop(uint64_t count) {
    begin += count;
    if (begin == end) *this = {};
  }
};

class RoundStage : public ScriptStage {
 protected:
  struct Input {
    const Batch* batch;
    uint64_t first;      // How many records came before it.
    size_t first_group;  // The groups that it closes, as a range of `Round::group_sizes`.
    size_t end_group;
    bool ends_input;
  };

  struct Round {
    std::vector<Input> inputs;
    uint64_t first_record = 0;
    uint64_t records = 0;
    // Of the groups that close. The first may have records from earlier rounds, and the open group has those
    // left.
    std::vector<uint64_t> group_sizes;
    uint64_t open_size = 0;
    uint64_t first_group = 0;  // How many closed before.
    uint64_t first_group_start = 0;
  };

  using ScriptStage::ScriptStage;

  // Must `Close` each input in turn.
  virtual Script RunRound(const Round& round) = 0;
  // Refuses a group that has grown to `size`. The batches before are answered first. A size between two that
  // it takes is taken unasked.
  virtual absl::Status CheckGroup(uint64_t /*size*/, bool /*closed*/) { return absl::OkStatus(); }

  Turn Announce(Marks& marks);  // Empties them.
  Turn Close();

  void OnDrained() final;

  // Waits until the next pipe has room, which it then keeps until the stage passes something on.
  Script WaitForRoom();

  // Announces the ends of the input's groups, given how many results each has.
  template <class ResultsOf>
  Turn AnnounceGroups(const Input& input, ResultsOf results_of) {
    Marks marks{.ends_input = input.ends_input};
    marks.group_ends.resize(input.end_group - input.first_group);
    uint64_t results = announced_results_;
    for (size_t group = input.first_group; uint64_t& end : marks.group_ends)
      end = results += results_of(group++);
    announced_results_ = results;
    return Announce(marks);
  }
  [[nodiscard]] uint64_t announced_results() const { return announced_results_; }

  // Starts tiles, and needs a barrier before the stash is used.
  Script Extend(Stash& stash, uint64_t count, bool keeps_positions);

  // Appends the round's records to the stash, and waits for that. Then it closes the first inputs for as long
  // as they close no group, and takes them out of the round, so that their client need not wait for the rest
  // of it.
  Script TakeIn(Stash& stash, bool keeps_positions);

  // These pass results on: digests alone, or records with their positions.
  Script PassDigests(const uint8_t* digests, uint64_t count);
  Script PassByKeys(const Stash& stash, const Key* keys, uint64_t count);
  // Answers a whole round for a filter, which has a bit for each record of each input.
  Script PassKept(const Round& round, const std::vector<uint32_t*>& masks);

  // As Allocate.
  template <class T>
  T* Pinned(size_t count) {
    return Allocate(*resources_.pinned, count * sizeof(T)).As<T>();
  }
  template <class T>
  T* OnDevice(size_t count) {
    return Allocate(*resources_.on_device, count * sizeof(T)).As<T>();
  }
  template <class T>
  const T* PinnedCopy(std::span<const T> table) {
    T* copy = Pinned<T>(table.size());
    std::ranges::copy(table, copy);
    return copy;
  }
  // Starts tiles that copy the table to device memory, for many tiles to read after a barrier.
  template <class T>
  Script Upload(T* to, std::span<const T> table) {
    return Copy(to, PinnedCopy(table), table.size_bytes());
  }

 private:
  class Mask;

  std::optional<Script> NextScript() final;
  absl::Status AddInput(const Batch& batch);
  absl::Status CheckGroups(size_t first, uint64_t open_size);
  Script RunWholeRound();
  Script PassByMask(const Input& input, const Mask& mask);
  Turn Pass(Tile tile, uint64_t expected_results);
  [[nodiscard]] uint32_t MostResults(uint64_t all_results) const;

  Round round_;
  absl::Status next_failure_;  // Of the batch after the round.

  // The input so far.
  uint64_t records_ = 0;
  uint64_t group_start_ = 0;
  std::vector<uint64_t> group_ends_;  // Of the answer in hand.
  size_t reached_ends_ = 0;
  bool input_ending_ = false;

  // The output so far.
  uint64_t announced_results_ = 0;
  uint64_t kept_in_open_group_ = 0;
  uint64_t positions_offset_ = 0;  // In the answer's `positions_output`.
  Buffer spare_positions_;
};

}  // namespace hashmesh::device
