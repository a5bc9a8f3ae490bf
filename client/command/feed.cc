#include "feed.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "console.h"
#include "hex.h"

namespace hashmesh::command {
namespace {

// Input is read straight into the stream's buffers. The first is too small to need a region.
constexpr size_t kFirstBufferBytes = size_t{64} << 10;
constexpr size_t kRecordBufferBytes = size_t{4} << 20;
constexpr size_t kPartBytes = size_t{1} << 20;
constexpr size_t kGrowth = 4;

absl::Status CheckRest(const Input& input, uint64_t rest_bytes, uint64_t record_bytes) {
  if (rest_bytes == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(input.name(), ": the last record has only ", rest_bytes, " of ", record_bytes, " bytes"));
}

absl::Status FeedLongRecords(Input& input, uint64_t record_bytes, Stream& stream) {
  while (true) {
    HASHMESH_ASSIGN_OR_RETURN(const uint64_t size_bytes, FeedParts(input, record_bytes, stream));
    if (size_bytes < record_bytes) return CheckRest(input, size_bytes, record_bytes);
    HASHMESH_TRY(EndMessage(stream));
  }
}

std::string_view StripSpace(std::string_view line) {
  const absl::string_view stripped = absl::StripAsciiWhitespace({line.data(), line.size()});
  return {stripped.data(), stripped.size()};
}

absl::Status ForEachHexLine(Input& input,
                            absl::FunctionRef<absl::Status(std::string& bytes, uint64_t number)> take) {
  std::string bytes;
  return input.ForEachTextLine([&](std::string_view line, uint64_t number) {
    const std::string_view digits = StripSpace(line);
    if (digits.empty()) return absl::OkStatus();
    const absl::Status decoded = FromPrefixedHex(digits, bytes);
    return decoded.ok() ? take(bytes, number) : input.AtLine(number, decoded);
  });
}

}  // namespace

absl::Status FeedRecords(Input& input, uint64_t record_bytes, Stream& stream) {
  if (record_bytes > kRecordBufferBytes) return FeedLongRecords(input, record_bytes, stream);
  for (size_t goal = kFirstBufferBytes;; goal = std::min(goal * kGrowth, kRecordBufferBytes)) {
    HASHMESH_ASSIGN_OR_RETURN(const Buffer buffer,
                              stream.Borrow(std::max(goal - (goal % record_bytes), record_bytes)));
    // Whole records leave after each read, so that those from a slow pipe do not wait for the buffer to fill.
    for (size_t filled = 0, sent = 0; filled < buffer.size();) {
      HASHMESH_ASSIGN_OR_RETURN(const size_t size,
                                input.ReadSome({buffer.data() + filled, buffer.size() - filled}));
      if (size == 0) return CheckRest(input, filled - sent, record_bytes);
      filled += size;
      const std::string_view records = buffer.view().substr(sent, filled - (filled % record_bytes) - sent);
      HASHMESH_TRY(stream.Send(buffer, {.data = records, .message_size = record_bytes}));
      sent += records.size();
    }
  }
}

absl::Status FeedLines(Input& input, Stream& stream) {
  bool first_line = true;
  return input.ForEachLinePart([&](std::string_view part, bool ends_line) {
    if (first_line) {
      if (part.starts_with(kByteOrderMark) || part.find('\r') != std::string_view::npos) {
        Complain(input.name() +
                 ": note: carriage returns and a byte order mark are hashed as part of their lines");
      }
      first_line = false;
    }
    return ends_line ? stream.Add(part) : stream.AddPart(part);
  });
}

absl::Status FeedHexLines(Input& input, Stream& stream) {
  return ForEachHexLine(input,
                        [&](const std::string& message, uint64_t /*number*/) { return stream.Add(message); });
}

absl::Status FeedHexDigests(Input& input, bool reversed, Stream& stream) {
  return ForEachHexLine(input, [&](std::string& digest, uint64_t number) {
    if (digest.size() != sizeof(Digest)) {
      return input.AtLine(number, absl::InvalidArgumentError(
                                      absl::StrCat("this pipeline reads digests, which have ",
                                                   kHexDigestChars, " hex digits, not ", 2 * digest.size())));
    }
    if (reversed) std::ranges::reverse(digest);
    return stream.Add(digest);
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
