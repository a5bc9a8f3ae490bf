#include "hash_sender.h"

#include <algorithm>
#include <array>

#include "absl/container/inlined_vector.h"
#include "call.h"
#include "common/status.h"
#include "request.h"

namespace hashmesh {
namespace {

using Clock = std::chrono::steady_clock;

// A group's results may be those of many requests. Past this many, they have a region only if no filter can
// leave it unused, and only within a share of the daemon's quota.
constexpr size_t kRequestsInASidecar = 4;
constexpr size_t kLargeSidecarsInQuota = 4;

absl::Status NoGroups() { return Invalid("only a pipeline with smallest, sort or merkle has groups"); }

// The lists of `batch` that do not lie in `buffer`, and so are the caller's again when Send returns.
absl::InlinedVector<std::span<const uint32_t>*, 4> LooseLists(const Buffer& buffer, Batch& batch) {
  absl::InlinedVector<std::span<const uint32_t>*, 4> loose;
  for (auto* list : {&batch.sizes, &batch.links.counts, &batch.links.children, &batch.links.offsets}) {
    if (!list->empty() && !LiesIn(buffer, AsBytes(*list))) loose.push_back(list);
  }
  return loose;
}

bool IsEmpty(const Results& results) {
  return results.digests.empty() && results.group_ends.empty() && results.mutated_groups.empty() &&
         results.proofs.empty() && results.message_digests.empty();
}

// The messages of a group must meet in one call, as must linked ones.
Need NeedOf(const PipelineShape& shape) {
  if (shape.uses_index) return Need::kIndex;
  return shape.has_groups || shape.takes_links ? Need::kOneCall : Need::kSpread;
}

}  // namespace

struct HashSender::Request final : Flight {
  explicit Request(HashSender& its_sender) : sender(its_sender) {}

  void WriteTo(Call& call) override { sender.Write(*this, call); }
  absl::Status ReadAnswer() override { return sender.ReadAnswer(*this); }

  HashSender& sender;
  Due due;
  Place place;
  // Its data lies in `place.buffer`. Its sizes and links lie there too, or in the sidecar's region, or in
  // `numbers`.
  Batch batch;
  std::vector<uint32_t> numbers;
  Sidecar sidecar;
  Clock::time_point sent_at;

  // On its present call: how many earlier messages went by other calls, and how many requests it took.
  uint64_t skipped = 0;
  size_t pieces = 0;
};

HashSender::HashSender(const std::shared_ptr<Fleet>& fleet, const Pipeline& pipeline, ResultHandler handler,
                       const StreamOptions& options)
    : shape_(ShapeOf(pipeline)),
      options_(options),
      handler_(std::move(handler)),
      replay_(pipeline, fleet->options().retry_for, options),
      ledger_(shape_, options.group_size),
      auditor_(pipeline),
      window_(fleet, NeedOf(shape_),
              {"/hashmesh.v1.HashService/HashStream", &v1::HashResponse::default_instance()},
              options.batches_in_flight,
              /*in_rounds=*/shape_.has_groups || shape_.filters) {
  if (options.group_size != 0 && !shape_.has_groups) window_.Close(NoGroups()).IgnoreError();
}

absl::Status HashSender::Start() {
  if (window_.started()) return absl::OkStatus();
  if (const absl::Status started = replay_.Start(window_); !started.ok()) return window_.Close(started);
  if (!shape_.adds_keys) return absl::OkStatus();
  // The daemon can stop a broken call for its successor only if it has seen that call's replay id.
  HASHMESH_TRY(SendRequest({}, {}));
  return window_.Flush();
}

absl::Status HashSender::Send(const Buffer& buffer, const Batch& batch) {
  if (MessageCount(batch) != 0 || !batch.group_ends.empty()) {
    HASHMESH_TRY(Start());
    ledger_.StartBatch();
    Place place{.buffer = buffer};
    size_t unsent_bytes = batch.data.size();
    HASHMESH_TRY(CutBatch(batch, LimitsOn(window_.route(), buffer), [&](const Batch& piece) {
      unsent_bytes -= piece.data.size();
      place.ends_batch = unsent_bytes == 0;
      absl::Status sent = SendRequest(piece, place);
      // Only a piece that is part of one message has another after it while it continues.
      const size_t head_bytes = place.head.size();
      place.head = piece.last_message_continues
                       ? std::string_view(piece.data.data() - head_bytes, head_bytes + piece.data.size())
                       : std::string_view();
      return sent;
    }));
  }
  return window_.open() ? absl::OkStatus() : window_.status();
}

absl::Status HashSender::SendRequest(const Batch& batch, const Place& place) {
  return window_.Send(/*same_call=*/ledger_.inside_message(),
                      [&](const Route& route) { return MakeRequest(route, batch, place); });
}

absl::StatusOr<std::unique_ptr<Flight>> HashSender::MakeRequest(const Route& route, const Batch& batch,
                                                                const Place& place) {
  auto request = std::make_unique<Request>(*this);
  request->due = ledger_.Enter(batch);
  request->followed = !place.ends_batch;
  request->place = place;
  request->place.position = request->due.first_position;
  request->batch = batch;
  request->batch.group_ends = {};
  if (batch.links.children.empty()) request->batch.links = {};

  const auto loose = LooseLists(place.buffer, request->batch);
  size_t numbers = 0;
  for (const auto* list : loose) numbers += list->size();
  if (MessageCount(batch) != 0) sharing_ = route.Shares(place.buffer);
  if (sharing_ && !MustCutAgain(route, *request)) {
    HASHMESH_ASSIGN_OR_RETURN(request->sidecar, BorrowSidecar(route, request->due, numbers));
  }
  const Sidecar& sidecar = request->sidecar;
  request->sidecar_bytes = sidecar.region.size();
  if (sidecar.numbers == 0) request->numbers.resize(numbers);
  uint32_t* room = sidecar.numbers == 0
                       ? request->numbers.data()
                       : reinterpret_cast<uint32_t*>(sidecar.region.data() + sidecar.numbers_offset());
  for (auto* list : loose) room = std::ranges::copy(std::exchange(*list, {room, list->size()}), room).out;
  request->sent_at = Clock::now();
  return request;
}

absl::StatusOr<Sidecar> HashSender::BorrowSidecar(const Route& route, const Due& due, size_t numbers) {
  const auto borrow = [&](Sidecar sidecar) -> absl::StatusOr<Sidecar> {
    HASHMESH_ASSIGN_OR_RETURN(sidecar.region, window_.sidecars().BorrowRegion(
                                                  std::max(sidecar.digests, numbers), sidecar.size_bytes()));
    return route.Shares(sidecar.region) ? sidecar : Sidecar();
  };
  const Sidecar whole{.digests = due.most_results,
                      .positions = shape_.gives_positions ? due.most_results : 0,
                      .numbers = numbers};
  if (due.most_results <= due.messages) return borrow(whole);
  const bool few =
      due.most_results <= kRequestsInASidecar * LimitsFor(route.limits(), options_, /*shared=*/true).messages;
  if (few ||
      (!shape_.filters && whole.size_bytes() <= route.limits().region_bytes() / kLargeSidecarsInQuota)) {
    if (absl::StatusOr<Sidecar> large = borrow(whole); large.ok()) return large;
  }
  return borrow({.numbers = numbers});
}

BatchLimits HashSender::LimitsOn(const Route& route, const Buffer& buffer) const {
  return LimitsFor(route.limits(), options_, route.Shares(buffer));
}

// It may have been cut for another daemon's limits, or for memory that this one does not share.
bool HashSender::MustCutAgain(const Route& route, const Request& request) const {
  const BatchLimits limits = LimitsOn(route, request.place.buffer);
  return !replay_.holds_state() &&
         (request.batch.data.size() > limits.bytes || MessageCount(request.batch) > limits.messages);
}

void HashSender::Write(Request& request, Call& call) {
  // The broken call may yet write to the sidecar, so nothing is ever read from there again.
  const bool again = std::exchange(request.pieces, 0) != 0;
  if (again && request.sidecar.region.shared()) {
    window_.sidecars().Disown();
    request.sidecar = {.region = request.sidecar.region};
  }
  request.skipped = request.due.first_position - call.CountMessages(request.due.messages);
  const Buffer& payload = request.place.buffer;
  const auto write = [&](const Batch& piece) {
    const Pipeline& pipeline = replay_.pipeline();
    call.Write(EncodeRequest(std::span(pipeline).first(call.started() ? 0 : pipeline.size()), payload,
                             call.route().Shares(payload), piece, request.due,
                             again ? Sidecar() : request.sidecar));
    ++request.pieces;
    return absl::OkStatus();
  };
  (MustCutAgain(call.route(), request) ? CutBatch(request.batch, LimitsOn(call.route(), payload), write)
                                       : write(request.batch))
      .IgnoreError();
}

absl::Status HashSender::CheckTakesGroupEnds() const {
  if (!shape_.has_groups) return NoGroups();
  return options_.group_size != 0 ? Invalid("the stream's group_size closes its groups") : absl::OkStatus();
}

absl::Status HashSender::CheckTakesLinks() const {
  return shape_.takes_links ? absl::OkStatus()
                            : Invalid("only a pipeline whose first stage is linked takes links");
}

// A failure to send has closed the window, which then gives the reason once the handler has returned.
absl::Status HashSender::Finish() {
  SendLast().IgnoreError();
  return window_.Finish([&] { return auditor_.CheckEnd(); });
}

absl::Status HashSender::SendLast() {
  HASHMESH_TRY(Start());
  // The end of input would close this group too, but could not answer in shared memory.
  if (ledger_.group_is_open() && !ledger_.inside_message()) {
    HASHMESH_TRY(Send({}, {.group_ends = std::array{uint64_t{0}}}));
  }
  // Even with no input, the daemon gets to judge the pipeline.
  if (!window_.sent_any()) HASHMESH_TRY(SendRequest({}, {}));
  if (!ledger_.inside_message()) return absl::OkStatus();
  HASHMESH_TRY(window_.Flush());
  return window_.Close(Invalid("the input ended inside a message"));
}

absl::Status HashSender::ReadAnswer(const Request& request) {
  const auto read = [&] {
    return replay_.holds_state() ? window_.Read(response_) : ReadWholeAnswer(request);
  };
  do {
    for (absl::Status status = read(); !status.ok(); status = read())
      HASHMESH_TRY(replay_.Resume(window_, request.place, status));
    HASHMESH_TRY(HandOver(request));
  } while (response_.more());
  return absl::OkStatus();
}

// Joins the responses of all its pieces, so that the handler never has part of an answer that is asked for
// again.
absl::Status HashSender::ReadWholeAnswer(const Request& request) {
  HASHMESH_TRY(window_.Read(response_));
  for (size_t answered = response_.more() ? 0 : 1; answered < request.pieces;) {
    HASHMESH_TRY(CheckCount("results", response_.count(), request.due.most_results, /*exact=*/false));
    v1::HashResponse next;
    HASHMESH_TRY(window_.Read(next));
    response_.set_count(response_.count() + next.count());
    response_.mutable_digests()->append(next.digests());
    response_.mutable_positions()->MergeFrom(next.positions());
    response_.mutable_message_digests()->append(next.message_digests());
    if (!next.more()) ++answered;
  }
  response_.set_more(false);
  return absl::OkStatus();
}

absl::Status HashSender::HandOver(const Request& request) {
  HASHMESH_ASSIGN_OR_RETURN(Results results,
                            auditor_.Read(request.due, request.skipped, request.sidecar, response_));
  // Before the handler, after which the caller may change the payload.
  replay_.NoteAnswered(request.batch, request.place, results);
  results.round_trip = Clock::now() - request.sent_at;
  return IsEmpty(results) ? absl::OkStatus() : handler_(results);
}

}  // namespace hashmesh
