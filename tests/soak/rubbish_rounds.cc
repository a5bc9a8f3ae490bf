// Clients that break the contract. At worst their own call fails.
#include <arpa/inet.h>

#include "tests/soak/rounds.h"

namespace hashmesh::test {
namespace {

using ::testing::AnyOf;

const std::string kBadRequests[] = {
    "packed { data: 'abc' message_size: 2 }",
    "packed { data: 'abc' sizes: [1, 1] }",
    "messages: 'a' texts: 'b'",
    "pipeline { sort {} }",
    "messages: 'a' group_ends: 1",
    "last_message_continues: true",
    "messages: 'a' links { counts: 0 }",
};

}  // namespace

// The answers before it still arrive.
void SendBadRequest(Round& round) {
  const Messages messages = RandomMessages(round.Scale(10), 0, 200, round.Any());
  Scenario scenario(round.Any(), {}, Parse(kSha256dStage), messages);
  scenario.requests.push_back(Parse(kBadRequests[round.Under(std::size(kBadRequests))]));
  Outcome outcome = round.Call(scenario.requests);
  EXPECT_THAT(std::exchange(outcome.status, {}), FailsWith(grpc::INVALID_ARGUMENT, ""));
  round.Check(outcome, scenario.pipeline, Model(scenario.pipeline, scenario.groups));
}

void SendGarbledRequest(Round& round) {
  const Scenario scenario(round.Any(), {}, 4);
  std::string bytes = WithGroups(scenario.pipeline, scenario.groups).SerializeAsString();
  for (uint64_t left = 1 + round.Scale(3); left != 0; --left)
    bytes[round.Scale(12) % bytes.size()] = static_cast<char>(round.Any());
  if (round.OneIn(4)) bytes.resize(round.Under(bytes.size()));

  // A request that has come to ask for a long chain would only be slow.
  v1::HashRequest request;
  const auto is_long = [](const v1::Stage& stage) { return stage.hash().iterations() > 1000; };
  if (request.ParseFromString(bytes) && std::ranges::any_of(request.pipeline(), is_long)) return;
  const grpc::Status status =
      CallRaw(round.channel,
              round.OneIn(4) ? "/hashmesh.v1.IndexService/Apply" : "/hashmesh.v1.HashService/Hash", bytes);
  EXPECT_THAT(status.error_code(), AnyOf(grpc::OK, grpc::INVALID_ARGUMENT, grpc::NOT_FOUND))
      << status.error_message();
}

// Random bytes at the gRPC port, perhaps after a proper start of HTTP/2.
void SendNoise(Round& round) {
  const std::string address = round.board.plan.tcp_address.data();
  const sockaddr_in port{.sin_family = AF_INET,
                         .sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1))),
                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const FileDescriptor connection(socket(AF_INET, SOCK_STREAM, 0));
  const int fd = connection.get();
  if (fd < 0) FAIL() << "cannot make a socket";
  ASSERT_EQ(connect(fd, reinterpret_cast<const sockaddr*>(&port), sizeof(port)), 0);
  using std::string_literals::operator""s;
  const std::string start = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"s;
  const std::string bytes =
      start.substr(0, round.Under(2 * start.size())) + RandomBytes(round.Scale(14), round.Any());
  send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  round.Dawdle();
}

// Overwrites its region, or lets go of it, while the daemon reads it.
void SpoilRegion(Round& round) {
  const Room room = round.AskForRoom(true);
  Scenario scenario(round.Any(), room, 12);
  for (v1::HashRequest& request : scenario.requests) {
    request.clear_output();
    request.clear_positions_output();
  }
  const size_t spoil_after = round.Under(scenario.requests.size());
  const Outcome outcome = round.Call(scenario.requests, {}, [&](size_t written) {
    if (written != spoil_after) return;
    if (round.OneIn(2)) {
      round.region = {};
    } else {
      std::ignore = round.region.Put(0, RandomBytes(room.size_bytes / 4, round.Any()));
    }
  });
  EXPECT_THAT(outcome.status.error_code(), AnyOf(grpc::OK, grpc::INVALID_ARGUMENT, grpc::NOT_FOUND))
      << outcome.status.error_message();
}

}  // namespace hashmesh::test
