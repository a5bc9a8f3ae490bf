#include "device/host/index_stage.h"

namespace hashmesh::device {
namespace {

const IndexRequest* RequestOf(const Batch& batch) {
  return batch.marks != nullptr && batch.marks->index_request ? &*batch.marks->index_request : nullptr;
}

}  // namespace

Script IndexStage::RunRound(const Round& round) {
  for (size_t next = 0; next < round.inputs.size();) {
    std::vector<Keys> turn;
    std::vector<Marks> answers;
    for (; next < round.inputs.size(); ++next) {
      const Batch& batch = *round.inputs[next].batch;
      if (const IndexRequest* request = RequestOf(batch)) {
        if (!turn.empty() && (request->op != request_.op || request->op == IndexOp::kScan)) break;
        request_ = *request;
        done_ = 0;
      }
      turn.push_back(Describe(batch, answers.emplace_back().index_results.emplace()));
      Consume(batch.count);
    }
    if (request_.op == IndexOp::kScan) {
      co_yield Scan(request_.cursor, *answers.front().index_results);
    } else {
      co_yield TakeTurn(turn);
    }
    for (Marks& marks : answers) {
      co_yield Announce(marks);
      co_yield Close();
    }
  }
  if (round.inputs.back().batch->ends_answer) request_ = {};
}

TableStage::Keys IndexStage::Describe(const Batch& batch, IndexResults& results) {
  results.found = ResultColumn(request_.found_output, 1, batch.count);
  if (request_.op == IndexOp::kFind)
    results.values = ResultColumn(request_.values_output, sizeof(uint64_t), batch.count);
  const Keys keys{{.keys = batch.data.data.get(),
                   .values = Column(request_.values, batch.count),
                   .tags = Column(request_.tags, batch.count),
                   .op = request_.op,
                   .found = results.found.data.get(),
                   .found_values = results.values.As<uint64_t>()},
                  static_cast<uint32_t>(batch.count)};
  done_ += batch.count;
  return keys;
}

// The batch's part of a column of the request, where nodes can reach it for the whole round.
const uint64_t* IndexStage::Column(const Buffer& column, uint64_t count) {
  if (column.size == 0) return nullptr;
  const std::span<const uint64_t> part(column.As<uint64_t>() + done_, count);
  if (column.place == Place::kHeap) return PinnedCopy(part);
  Hold(column);
  return part.data();
}

Buffer IndexStage::ResultColumn(const Buffer& output, size_t width, uint64_t count) {
  if (output.data == nullptr) return Allocate(*resources_.pinned, count * width);
  Buffer part = output.Slice(done_ * width, count * width);
  part.place = Place::kShared;
  return part;
}

}  // namespace hashmesh::device
