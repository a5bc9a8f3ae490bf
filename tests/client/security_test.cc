// TLS and tokens, through the library and the command.
#include "tests/client/command_fixture.h"
#include "tests/client/test_name.h"
#include "tests/support/certificates.h"

namespace hashmesh {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

constexpr char kToken[] = "s3cret-of-the-test";

class ClientSecurity : public CommandTest {
 protected:
  std::string Saved(const std::string& name, const std::string& text) const {
    WriteFile(name, text);
    return folder() / name;
  }

  void ServeTls(const std::string& names = "IP:127.0.0.1") {
    const test::Identity identity = authority_.Issue(names);
    options_.access.tls_cert = Saved("daemon.crt", identity.certificate);
    options_.access.tls_key = Saved("daemon.key", identity.key);
    Restart();
  }

  TlsOptions SignedBy(const test::Authority& authority) const {
    const test::Identity identity = authority.Issue();
    return {.ca_file = ca_,
            .cert_file = Saved("own.crt", identity.certificate),
            .key_file = Saved("own.key", identity.key)};
  }

  std::string Port() const { return address().substr(address().rfind(':')); }

  // Connects, hashes, and lists indexes. No failure may show the token.
  absl::Status Try(ClientOptions options) const {
    if (options.server == ClientOptions().server) options.server = address();
    const absl::StatusOr<Client> client = Client::Connect(options);
    EXPECT_THAT(client.status().ToString(), testing::Not(HasSubstr("s3cret")));
    if (!client.ok()) return client.status();
    EXPECT_EQ(Value(client->Hash(Sha256(), std::array<std::string_view, 1>{"abc"})),
              Expected(v1::ALGORITHM_SHA256, {"abc"}));
    return client->ListIndexes().status();
  }

  const test::Authority authority_;
  const std::string ca_ = Saved("ca.crt", authority_.certificate());
  const std::string tokens_ = Saved("tokens", std::string(kToken) + "\nthe-next-one\n");
};

TEST_P(ClientSecurity, TlsWorksAndItsUsualMistakesAreExplained) {
  const auto unavailable = [](const char* cause) { return Fails(StatusCode::kUnavailable, cause); };
  EXPECT_THAT(Try({.tls = {.ca_file = ca_}}), unavailable("does not use TLS"));
  ServeTls("DNS:replicas.test");
  PointTestNameAt({"127.0.0.1"});
  EXPECT_OK(Try({.server = kTestName + Port(), .tls = {.ca_file = ca_}}));
  EXPECT_OK(Try({.tls = {.ca_file = ca_, .server_name = kTestName}}));
  EXPECT_THAT(Try({}), unavailable("if it uses TLS"));
  EXPECT_THAT(Try({.tls = {.ca_file = ca_}}), unavailable("for another name"));
  EXPECT_THAT(Try({.tls = {.enabled = true}}), unavailable("not trusted"));
  EXPECT_THAT(Try({.tls = {.ca_file = Saved("other.crt", test::Authority("other").certificate())}}),
              unavailable("not trusted"));
  EXPECT_THAT(Try({.tls = {.ca_file = options_.access.tls_key}}),
              Fails(StatusCode::kInvalidArgument, "no PEM certificate"));
  EXPECT_THAT(Try({.tls = {.ca_file = ca_ + ".missing"}}), Fails(StatusCode::kNotFound, "the TLS CA file"));
}

TEST_P(ClientSecurity, MutualTlsWorksAndItsUsualMistakesAreExplained) {
  options_.access.tls_client_ca = ca_;
  ServeTls();
  EXPECT_OK(Try({.tls = SignedBy(authority_)}));
  EXPECT_THAT(Try({.tls = {.ca_file = ca_}}),
              Fails(StatusCode::kUnavailable, "may want a client certificate"));
  EXPECT_THAT(Try({.tls = SignedBy(test::Authority("other"))}),
              Fails(StatusCode::kUnavailable, "may not trust"));
  TlsOptions tls = SignedBy(authority_);
  tls.key_file = options_.access.tls_key;
  EXPECT_THAT(Try({.tls = tls}).ToString(), HasSubstr("the key is not the certificate's"));
  tls.key_file = "";
  EXPECT_THAT(Try({.tls = tls}), Fails(StatusCode::kInvalidArgument, "together"));
}

TEST_P(ClientSecurity, ATokenIsReadAsPeopleSaveItAndNeverShown) {
  options_.access.token_file = tokens_;
  Restart();
  const auto with_file = [&](const std::string& text) { return Try({.token_file = Saved("token", text)}); };
  EXPECT_OK(Try({.token = kToken}));
  EXPECT_OK(with_file(kToken));
  EXPECT_OK(with_file(std::string("\xef\xbb\xbf\r\n# A comment.\r\n  ") + kToken + " \r\nanother\r\n"));
  EXPECT_THAT(Try({}), Fails(StatusCode::kUnauthenticated, "wants a token"));
  EXPECT_THAT(with_file("s3cret-but-wrong"), Fails(StatusCode::kUnauthenticated, "refused the token"));
  EXPECT_THAT(with_file("Bearer s3cret"), Fails(StatusCode::kInvalidArgument, "no space"));
  EXPECT_THAT(with_file(" \n"), Fails(StatusCode::kInvalidArgument, "no token"));
  EXPECT_THAT(with_file("\xff\xfes"), Fails(StatusCode::kInvalidArgument, "UTF-16"));
  EXPECT_THAT(Try({.token_file = kToken}), Fails(StatusCode::kNotFound, "the token file"));
}

TEST_P(ClientSecurity, EachCallTakesTheFilesLatestToken) {
  options_.access.token_file = tokens_;
  Restart();
  const Client client = Value(Client::Connect({.server = address(), .token_file = Saved("token", kToken)}));
  Saved("token", "revoked");
  EXPECT_THAT(client.ListIndexes().status(), Fails(StatusCode::kUnauthenticated));
  Saved("token", "the-next-one");
  EXPECT_OK(client.ListIndexes());
  // As a file is for a moment while it is rewritten.
  Saved("token", "");
  EXPECT_OK(client.ListIndexes());

  // A file that has long been the same is not read for each call, but a change is still seen.
  const auto written = std::filesystem::last_write_time(Saved("token", kToken));
  ASSERT_TRUE(test::Eventually(
      [&] { return std::chrono::file_clock::now() - written > std::chrono::milliseconds(2100); }));
  EXPECT_OK(client.ListIndexes());
  Saved("token", std::string(sizeof(kToken) - 1, 'x'));
  EXPECT_THAT(client.ListIndexes().status(), Fails(StatusCode::kUnauthenticated));
}

TEST_P(ClientSecurity, ATokenLeavesLoopbackInPlaintextOnlyIfThatIsAskedFor) {
  // This is not a loopback address, but Linux leads it to this test's daemon.
  const auto beyond = [&] { return "0.0.0.0" + Port(); };
  options_.access.token_file = tokens_;
  Restart();
  EXPECT_THAT(Try({.server = beyond(), .token = kToken}),
              Fails(StatusCode::kFailedPrecondition, "in plaintext"));
  EXPECT_OK(Try({.server = beyond(), .token = kToken, .insecure = true}));
  ServeTls("DNS:daemon");
  EXPECT_OK(Try({.server = beyond(), .tls = {.ca_file = ca_, .server_name = "daemon"}, .token = kToken}));
}

TEST_P(ClientSecurity, TheCommandTakesItAllFromFlagsOrVariables) {
  const std::string socket = "unix:" + (folder() / "grpc").string();
  options_.listen.push_back(socket);
  options_.access = {.tls_client_ca = ca_, .token_file = tokens_};
  ServeTls("DNS:daemon");
  const TlsOptions tls = SignedBy(authority_);
  const std::string digest = Hex(Expected(v1::ALGORITHM_SHA256, {"abc"})[0]) + "\n";
  EXPECT_EQ(Succeed({"run", "sha256", "--tls-ca", ca_, "--tls-cert", tls.cert_file, "--tls-key", tls.key_file,
                     "--tls-server-name", "daemon", "--token-file", tokens_},
                    "abc"),
            digest);
  // The same variables serve for a Unix socket, which has no TLS.
  for (const std::string& server : {address(), socket}) {
    Process run({.words = {"env", "HASHMESH_SERVER=" + server, "HASHMESH_TLS_CA=" + ca_,
                           "HASHMESH_TLS_CERT=" + tls.cert_file, "HASHMESH_TLS_KEY=" + tls.key_file,
                           "HASHMESH_TLS_SERVER_NAME=daemon", "HASHMESH_TOKEN_FILE=" + tokens_,
                           SiblingProgram("hashmesh"), "run", "sha256"}});
    EXPECT_EQ(run.Finish("abc").out, digest);
  }
  const Exit refused = Hashmesh({"--tls", "status"});
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_THAT(refused.err, HasSubstr("not trusted (--tls-ca)"));
}

HASHMESH_TEST_BACK_ENDS(ClientSecurity);

}  // namespace
}  // namespace hashmesh
