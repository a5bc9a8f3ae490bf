// IndexStream, and the Client's methods on indexes.
#include "hashmesh/index.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "auditor.h"
#include "call.h"
#include "common/status.h"
#include "cutter.h"
#include "hashmesh/client.h"
#include "request.h"
#include "window.h"

namespace hashmesh {
namespace {

size_t KeyCount(const KeyBatch& batch) { return batch.keys.size() / sizeof(Digest); }

KeyBatch Piece(const KeyBatch& batch, size_t first, size_t most) {
  const size_t count = std::min(most, KeyCount(batch) - first);
  return {.operation = batch.operation,
          .keys = batch.keys.substr(first * sizeof(Digest), count * sizeof(Digest)),
          .values = batch.values.empty() ? batch.values : batch.values.subspan(first, count)};
}

}  // namespace

// All requests go by one call, which keeps their operations in order.
class IndexStream::Parts {
 public:
  Parts(const std::shared_ptr<Fleet>& fleet, v1::IndexInfo index, KeyHandler handler,
        const StreamOptions& options)
      : index_(std::move(index)),
        handler_(std::move(handler)),
        options_(options),
        window_(fleet, Need::kIndex,
                {"/hashmesh.v1.IndexService/ApplyStream", &v1::ApplyResponse::default_instance()},
                options.batches_in_flight,
                /*in_rounds=*/true) {}

  bool keys_only() const { return index_.keys_only(); }
  Window& window() { return window_; }

  absl::Status Send(const Buffer& buffer, const KeyBatch& batch) {
    HASHMESH_TRY(CheckBatch(buffer, {.data = batch.keys, .message_size = sizeof(Digest)}));
    HASHMESH_TRY(CheckValues(batch));
    if (batch.keys.empty()) return window_.status();
    HASHMESH_TRY(Start());
    const size_t most = MostKeys(buffer);
    for (size_t first = 0; first < KeyCount(batch); first += most) {
      HASHMESH_TRY(window_.Send(
          /*same_call=*/true,
          [&](const Route& route) { return MakeRequest(route, buffer, Piece(batch, first, most)); }));
    }
    return window_.status();
  }

  absl::Status SendCopy(const KeyBatch& batch) {
    HASHMESH_TRY(CheckValues(batch));
    if (batch.keys.empty()) return window_.status();
    HASHMESH_TRY(Start());
    const size_t most = MostKeys({});
    for (size_t first = 0; first < KeyCount(batch); first += most) {
      KeyBatch piece = Piece(batch, first, most);
      const absl::StatusOr<Buffer> buffer = window_.Borrow(piece.keys.size());
      if (!buffer.ok()) return window_.Close(buffer.status());
      std::ranges::copy(std::exchange(piece.keys, buffer->view()), buffer->data());
      HASHMESH_TRY(Send(*buffer, piece));
    }
    return window_.status();
  }

 private:
  struct Request final : Flight {
    explicit Request(Parts& its_parts) : parts(its_parts) {}

    void WriteTo(Call& call) override {
      call.Write(EncodeRequest(call.started() ? "" : parts.index_.name(), payload,
                               call.route().Shares(payload), batch, sidecar));
    }
    absl::Status ReadAnswer() override { return parts.ReadAnswer(*this); }

    Parts& parts;
    Buffer payload;
    // Its values do not outlive Send.
    KeyBatch batch;
    KeySidecar sidecar;
  };

  absl::Status Start() {
    const absl::Status started = window_.started() ? absl::OkStatus() : window_.Start();
    return started.ok() ? started : window_.Close(started);
  }

  size_t MostKeys(const Buffer& buffer) {
    const Route route = window_.route();
    return LimitsFor(route.limits(), options_, route.Shares(buffer)).messages;
  }

  bool GivesValues(const KeyBatch& batch) const {
    return batch.operation == v1::OPERATION_FIND && !keys_only();
  }

  absl::Status CheckValues(const KeyBatch& batch) const {
    const bool updates = batch.operation == v1::OPERATION_UPDATE;
    if (batch.operation == v1::OPERATION_UNSPECIFIED) return Invalid("the batch has no operation");
    if (updates && keys_only()) return Invalid("a set has no values to update");
    const bool takes_values = updates || (batch.operation == v1::OPERATION_INSERT && !keys_only());
    if (batch.values.size() == (takes_values ? KeyCount(batch) : 0)) return absl::OkStatus();
    return Invalid(takes_values ? absl::StrCat("the batch has ", KeyCount(batch), " keys, but ",
                                               batch.values.size(), " values")
                                : "only an insert into a map or an update takes values");
  }

  absl::StatusOr<std::unique_ptr<Flight>> MakeRequest(const Route& route, const Buffer& buffer,
                                                      const KeyBatch& batch) {
    auto request = std::make_unique<Request>(*this);
    request->payload = buffer;
    request->batch = batch;
    if (route.Shares(buffer)) {
      KeySidecar& sidecar = request->sidecar;
      sidecar.keys = KeyCount(batch);
      sidecar.values = GivesValues(batch) ? sidecar.keys : batch.values.size();
      HASHMESH_ASSIGN_OR_RETURN(sidecar.region,
                                window_.sidecars().BorrowRegion(sidecar.keys, sidecar.size_bytes()));
      if (!route.Shares(sidecar.region)) sidecar.region = {};
      request->sidecar_bytes = sidecar.region.size();
    }
    return request;
  }

  absl::Status ReadAnswer(const Request& request) {
    const std::span keys(reinterpret_cast<const Digest*>(request.batch.keys.data()), KeyCount(request.batch));
    size_t done = 0;
    do {
      const absl::Status read = window_.Read(response_);
      if (IsBreak(read)) {
        return {read.code(),
                absl::StrCat(read.message(), "; an index stream does not resume, as its operations from key ",
                             answered_, " on may or may not have taken effect")};
      }
      HASHMESH_TRY(read);
      const uint64_t count = response_.count();
      HASHMESH_TRY(CheckCount("results", count, keys.size() - done, !response_.more()));
      KeyResults results{
          .first_index = answered_, .operation = request.batch.operation, .keys = keys.subspan(done, count)};
      HASHMESH_TRY(ReadColumns(request, done, results));
      done += count;
      answered_ += count;
      if (count != 0) HASHMESH_TRY(handler_(results));
    } while (response_.more());
    return absl::OkStatus();
  }

  absl::Status ReadColumns(const Request& request, size_t done, KeyResults& results) const {
    const size_t count = results.keys.size();
    const size_t values = GivesValues(request.batch) ? count : 0;
    const KeySidecar& sidecar = request.sidecar;
    const bool shared = sidecar.region.shared();
    HASHMESH_TRY(CheckCount("found flags", response_.found().size(), shared ? 0 : count));
    HASHMESH_TRY(CheckCount("values", response_.values_size(), shared ? 0 : values));
    const char* found =
        shared ? sidecar.region.data() + sidecar.found_offset() + done : response_.found().data();
    results.found = {reinterpret_cast<const uint8_t*>(found), count};
    if (values == 0) return absl::OkStatus();
    results.values = {
        shared ? reinterpret_cast<const uint64_t*>(sidecar.region.data()) + done : response_.values().data(),
        values};
    return absl::OkStatus();
  }

  const v1::IndexInfo index_;
  const KeyHandler handler_;
  const StreamOptions options_;

  // The reader's.
  v1::ApplyResponse response_;
  uint64_t answered_ = 0;

  Window window_;
};

IndexStream::IndexStream(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
IndexStream::IndexStream(IndexStream&&) noexcept = default;
IndexStream& IndexStream::operator=(IndexStream&&) noexcept = default;
IndexStream::~IndexStream() = default;

bool IndexStream::keys_only() const { return parts_->keys_only(); }

absl::Status IndexStream::Send(const Buffer& buffer, const KeyBatch& batch) {
  return parts_->Send(buffer, batch);
}

absl::Status IndexStream::Add(v1::Operation operation, std::span<const Digest> keys,
                              std::span<const uint64_t> values) {
  return parts_->SendCopy(
      {operation, {reinterpret_cast<const char*>(keys.data()), keys.size_bytes()}, values});
}

absl::StatusOr<Buffer> IndexStream::Borrow(size_t size_bytes) { return parts_->window().Borrow(size_bytes); }
absl::Status IndexStream::Flush() { return parts_->window().Flush(); }
absl::Status IndexStream::Finish() {
  parts_->window().ExpectFinish();
  return parts_->window().Finish(absl::OkStatus);
}
void IndexStream::Cancel() { parts_->window().Cancel(); }

absl::StatusOr<IndexStream> Client::OpenIndex(const std::string& name, KeyHandler handler,
                                              const StreamOptions& options) const {
  HASHMESH_ASSIGN_OR_RETURN(const Route home, fleet_->Await(Need::kIndex));
  HASHMESH_ASSIGN_OR_RETURN(v1::IndexInfo index, home.daemon->FindIndex(name));
  return IndexStream(
      std::make_unique<IndexStream::Parts>(fleet_, std::move(index), std::move(handler), options));
}

absl::StatusOr<Applied> Client::Apply(const std::string& name, v1::Operation operation,
                                      std::span<const Digest> keys, std::span<const uint64_t> values) const {
  Applied applied;
  const auto keep = [&](const KeyResults& results) {
    applied.found.insert(applied.found.end(), results.found.begin(), results.found.end());
    applied.values.insert(applied.values.end(), results.values.begin(), results.values.end());
    return absl::OkStatus();
  };
  HASHMESH_ASSIGN_OR_RETURN(IndexStream stream, OpenIndex(name, keep));
  HASHMESH_TRY(stream.Add(operation, keys, values));
  HASHMESH_TRY(stream.Finish());
  return applied;
}

}  // namespace hashmesh
