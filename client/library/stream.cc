#include "hashmesh/stream.h"

#include "common/status.h"
#include "stream_parts.h"

namespace hashmesh {

Stream::Stream(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

absl::Status Stream::Add(std::string_view message) { return parts_->gatherer.Add(message); }

absl::Status Stream::Add(std::string_view message, std::span<const Link> links) {
  if (!links.empty()) {
    HASHMESH_TRY(parts_->sender.CheckTakesLinks());
    parts_->gatherer.LinkNext(links);
  }
  return Add(message);
}

absl::Status Stream::AddPart(std::string_view part) { return parts_->gatherer.AddPart(part); }

absl::Status Stream::EndGroup() {
  HASHMESH_TRY(parts_->sender.CheckTakesGroupEnds());
  return parts_->gatherer.EndGroup();
}

absl::StatusOr<Buffer> Stream::Borrow(size_t size_bytes) {
  return parts_->sender.window().Borrow(size_bytes);
}

absl::Status Stream::Send(const Buffer& buffer, const Batch& batch) {
  HASHMESH_TRY(CheckBatch(buffer, batch));
  if (!batch.group_ends.empty()) HASHMESH_TRY(parts_->sender.CheckTakesGroupEnds());
  if (!batch.links.children.empty()) HASHMESH_TRY(parts_->sender.CheckTakesLinks());
  HASHMESH_TRY(parts_->gatherer.Drain());
  return parts_->sender.Send(buffer, batch);
}

// A drain that fails has closed the window, which then gives the reason once the handler has returned.
absl::Status Stream::Flush() {
  parts_->gatherer.Drain().IgnoreError();
  return parts_->sender.window().Flush();
}

absl::Status Stream::Finish() {
  parts_->gatherer.StopTimer();
  parts_->sender.window().ExpectFinish();
  parts_->gatherer.Drain().IgnoreError();
  return parts_->sender.Finish();
}

void Stream::Cancel() { parts_->sender.window().Cancel(); }

const std::string& Stream::replay_id() const { return parts_->sender.replay_id(); }

}  // namespace hashmesh
