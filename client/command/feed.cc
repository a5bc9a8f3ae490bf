#include "feed.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/status.h"
#include "common/text_file.h"
#include "console.h"
#include "hex.h"
#include "lines.h"

namespace hashmesh::command {
namespace {

// Input is read straight into the stream's buffers. The first is too small to need a region. A region costs
// far more to make than to fill, so only a long input gets large ones, which take fewer requests.
constexpr size_t kFirstBufferBytes = size_t{64} << 10;
constexpr size_t kPartBytes = size_t{1} << 20;
constexpr size_t kLargeBufferBytes = size_t{4} << 20;
constexpr uint64_t kLongInputBytes = uint64_t{128} << 20;

absl::Status CheckRest(const Input& input, uint64_t rest_bytes, uint64_t record_bytes) {
  if (rest_bytes == 0) return absl::OkStatus();
  return Invalid(input.name(), ": the last record has only ", rest_bytes, " of ", record_bytes, " bytes");
}

absl::Status FeedLongRecords(Input& input, uint64_t record_bytes, Stream& stream) {
  while (true) {
    HASHMESH_ASSIGN_OR_RETURN(const uint64_t size_bytes, FeedParts(input, record_bytes, stream));
    if (size_bytes < record_bytes) return CheckRest(input, size_bytes, record_bytes);
    HASHMESH_TRY(EndMessage(stream));
  }
}

absl::Status ForEachHexLine(Input& input, absl::FunctionRef<absl::Status(std::string_view digits)> take) {
  return ForEachTextLine(input, [&](std::string_view line, uint64_t /*number*/) {
    const absl::string_view text = absl::StripAsciiWhitespace({line.data(), line.size()});
    return text.empty() ? absl::OkStatus() : take(WithoutHexPrefix({text.data(), text.size()}));
  });
}

void NoteHiddenBytes(const Input& input, std::string_view first_line) {
  if (WithoutByteOrderMark(first_line).value_or("") != first_line ||
      first_line.find('\r') != std::string_view::npos)
    Complain(input.name() +
             ": note: carriage returns and a byte order mark are hashed as part of their lines");
}

}  // namespace

absl::Status FeedRecords(Input& input, uint64_t record_bytes, Stream& stream) {
  if (record_bytes > kLargeBufferBytes) return FeedLongRecords(input, record_bytes, stream);
  for (uint64_t total_bytes = 0;;) {
    const size_t usual_bytes = total_bytes < kLongInputBytes ? kPartBytes : kLargeBufferBytes;
    const size_t goal = total_bytes == 0 ? kFirstBufferBytes : usual_bytes;
    HASHMESH_ASSIGN_OR_RETURN(const Buffer buffer,
                              stream.Borrow(std::max(goal - (goal % record_bytes), record_bytes)));
    total_bytes += buffer.size();
    // So the digests of tiny records need no larger a region than the records do.
    const size_t read_bytes = usual_bytes / sizeof(Digest) * record_bytes;
    // Whole records leave after each read, so that those from a slow pipe do not wait for the buffer to fill.
    for (size_t filled = 0, sent = 0; filled < buffer.size();) {
      const size_t most_bytes = std::min(buffer.size() - filled, read_bytes);
      HASHMESH_ASSIGN_OR_RETURN(const size_t size, input.ReadSome({buffer.data() + filled, most_bytes}));
      if (size == 0) return CheckRest(input, filled - sent, record_bytes);
      filled += size;
      const std::string_view records = buffer.view().substr(sent, filled - (filled % record_bytes) - sent);
      HASHMESH_TRY(stream.Send(buffer, {.data = records, .message_size = record_bytes}));
      sent += records.size();
    }
  }
}

absl::Status FeedLines(Input& input, Stream& stream) {
  bool first_chunk = true;
  bool inside_line = false;
  HASHMESH_TRY(input.ForEachChunk([&](std::string_view rest) {
    if (std::exchange(first_chunk, false)) NoteHiddenBytes(input, rest.substr(0, rest.find('\n')));
    while (const std::optional<std::string_view> line = TakeLine(rest)) HASHMESH_TRY(stream.Add(*line));
    inside_line = !rest.empty();
    return inside_line ? stream.AddPart(rest) : absl::OkStatus();
  }));
  return inside_line ? stream.Add("") : absl::OkStatus();
}

absl::Status FeedHexLines(Input& input, Stream& stream) {
  std::string message;
  return ForEachHexLine(input, [&](std::string_view digits) {
    HASHMESH_TRY(FromHex(digits, message));
    return stream.Add(message);
  });
}

absl::Status FeedHexDigests(Input& input, bool reversed, Stream& stream) {
  return ForEachHexLine(input, [&](std::string_view digits) {
    Digest digest;
    HASHMESH_TRY(FromHex(digits, "this pipeline reads digests, and a digest", digest));
    if (reversed) std::ranges::reverse(digest);
    return stream.Add({reinterpret_cast<const char*>(digest.data()), digest.size()});
  });
}

absl::StatusOr<uint64_t> FeedParts(Input& input, uint64_t limit_bytes, Stream& stream) {
  uint64_t sent = 0;
  while (sent < limit_bytes) {
    // After the first, each part ends on a multiple of kPartBytes.
    const size_t goal = sent == 0 ? kFirstBufferBytes : kPartBytes - (sent % kPartBytes);
    HASHMESH_ASSIGN_OR_RETURN(const Buffer buffer, stream.Borrow(std::min(goal, limit_bytes - sent)));
    HASHMESH_ASSIGN_OR_RETURN(const size_t size, input.Fill({buffer.data(), buffer.size()}));
    if (size == 0) break;
    HASHMESH_TRY(stream.Send(
        buffer,
        {.data = buffer.view().substr(0, size), .message_size = size, .last_message_continues = true}));
    sent += size;
    if (size < buffer.size()) break;
  }
  return sent;
}

absl::Status EndMessage(Stream& stream) { return stream.Send({}, {.sizes = std::array{uint32_t{0}}}); }

}  // namespace hashmesh::command
