// Who gets in: TLS, client certificates, tokens, and the files behind them. Also flags' variables, and logs.
#include "server/access.h"

#include <nlohmann/json.hpp>

#include "tests/server/health_watch.h"
#include "tests/server/index_fixture.h"
#include "tests/server/process_fixture.h"
#include "tests/support/certificates.h"

namespace hashmesh::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Access : public ProcessTest {
 protected:
  std::string Put(const std::string& name, const std::string& text) {
    WriteWholeFile(PathOf(name), text);
    return PathOf(name);
  }

  [[nodiscard]] std::string PathOf(const std::string& name) const { return files_.path() + "/" + name; }

  void StartWithTls(std::vector<std::string> flags) {
    flags.insert(flags.end(),
                 {"--tls-cert", Put("cert", server_.certificate), "--tls-key", Put("key", server_.key)});
    Start(flags);
  }

  [[nodiscard]] std::shared_ptr<grpc::Channel> Trusting(const Authority& authority,
                                                        const Identity& client = {},
                                                        const std::string& token = "") const {
    auto credentials = grpc::SslCredentials({authority.certificate(), client.key, client.certificate});
    if (!token.empty())
      credentials = grpc::CompositeChannelCredentials(credentials, grpc::AccessTokenCredentials(token));
    return NewChannel(daemon_->address(), credentials);
  }

  [[nodiscard]] bool Logs(const std::string& text) const {
    return Eventually([&] { return daemon_->Log().find(text) != std::string::npos; });
  }

  static std::string WhyNot(const server::AccessOptions& options,
                            const std::string& address = "127.0.0.1:0") {
    return std::string(server::Access::Open(options, {address}).status().message());
  }

  const ScratchFolder files_;
  const Authority authority_;
  const Authority other_{"another authority"};
  const Identity server_ = authority_.Issue();
};
HASHMESH_TEST_BACK_ENDS(Access);

TEST_P(Access, BeyondLoopbackNeedsTlsAndAWayToKnowTheClient) {
  const std::string cert = Put("cert", server_.certificate);
  const std::string key = Put("key", server_.key);
  const std::string tokens = Put("tokens", "secret");
  for (const char* address : {"127.0.0.1:1", "127.8.9.10:1", "[::1]:1", "localhost:1", "unix:/a:1"})
    EXPECT_EQ(WhyNot({}, address), "") << address;
  for (const char* address :
       {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.invalid:1", "dns:///localhost:1"}) {
    for (const server::AccessOptions& open : {server::AccessOptions{}, {cert, key}, {.token_file = tokens}})
      EXPECT_THAT(WhyNot(open, address), AllOf(HasSubstr(address), HasSubstr("--insecure")));
  }
  for (const server::AccessOptions& closed :
       {server::AccessOptions{cert, key, cert}, {cert, key, "", tokens}, {.insecure = true}})
    EXPECT_EQ(WhyNot(closed, "0.0.0.0:1"), "");
}

TEST_P(Access, FilesThatAreBadStopTheStartAndSayWhy) {
  const std::string cert = Put("cert", server_.certificate);
  const std::string key = Put("key", server_.key);
  const std::string cut = server_.certificate + authority_.certificate().substr(0, 200);
  const std::string utf16 = Put("utf16", std::string("\xFF\xFEs\0e\0", 6));
  const std::pair<server::AccessOptions, std::string> cases[] = {
      {{cert}, "--tls-cert and --tls-key"},
      {{.tls_client_ca = cert}, "--tls-client-ca: it needs"},
      {{PathOf("absent"), key}, "--tls-cert: " + PathOf("absent") + ": cannot open it"},
      {{key, cert}, "--tls-cert: it holds no PEM certificate"},
      {{Put("cut", cut), key}, "--tls-cert: certificate 2"},
      {{cert, cert}, "--tls-key: it holds no"},
      {{cert, Put("other", authority_.Issue().key)}, "--tls-key: it is not the key"},
      {{cert, key, key}, "--tls-client-ca: it holds no"},
      {{.token_file = files_.path()}, "--token-file: " + files_.path() + ": cannot read it"},
      {{.token_file = "/dev/zero"}, "--token-file: /dev/zero: it is over"},
      {{.token_file = Put("blank", "\r\n# none yet\n")}, "holds no token"},
      {{.token_file = Put("spaced", "one\nBearer secret")}, "--token-file: line 2"},
      {{.token_file = utf16}, "--token-file: " + utf16 + ": this is UTF-16"}};
  for (const auto& [options, why] : cases)
    EXPECT_THAT(WhyNot(options), AllOf(HasSubstr(why), Not(HasSubstr("secret"))));
  EXPECT_EQ(WhyNot({Put("marked", "\xEF\xBB\xBF" + server_.certificate + server_.key), PathOf("marked")}),
            "");
}

TEST_P(Access, UnderMutualTlsIsForTheAuthoritysClientsAndForUnixSockets) {
  StartWithTls({"--tls-client-ca", Put("ca", authority_.certificate()), "--listen=127.0.0.1:0",
                "--listen=unix:" + PathOf("socket")});
  EXPECT_TRUE(HashAbc(Trusting(authority_, authority_.Issue())).ok());
  EXPECT_TRUE(HashAbc(NewChannel("unix:" + PathOf("socket"))).ok());
  for (const auto& stranger : {channel_, Trusting(authority_), Trusting(authority_, other_.Issue())})
    EXPECT_EQ(HashAbc(stranger).error_code(), grpc::UNAVAILABLE);
  EXPECT_EQ(Probe("/readyz"), 200);
}

TEST_P(Access, FollowsCertificatesThroughASwappedLinkAndOutlastsABadPair) {
  // As Kubernetes lays out a secret.
  const auto publish = [&](const std::string& version, const Identity& identity, const Authority& clients) {
    fs::create_directory(PathOf(version));
    Put(version + "/cert", identity.certificate);
    Put(version + "/key", identity.key);
    Put(version + "/ca", clients.certificate());
    fs::create_directory_symlink(version, PathOf("next"));
    fs::rename(PathOf("next"), PathOf("..data"));
  };
  publish("first", server_, authority_);
  for (const std::string name : {"cert", "key", "ca"}) fs::create_symlink("..data/" + name, PathOf(name));
  Start({"--tls-cert", PathOf("cert"), "--tls-key", PathOf("key"), "--tls-client-ca", PathOf("ca")});
  const Identity client = authority_.Issue();
  const auto connected = Trusting(authority_, client);
  EXPECT_TRUE(HashAbc(connected).ok());

  const Identity renewed = other_.Issue();
  publish("mismatched", {renewed.certificate, server_.key}, other_);
  ASSERT_TRUE(Logs("it is not the key"));
  publish("half", {renewed.certificate.substr(0, 300), renewed.key}, other_);
  ASSERT_TRUE(Logs("cut short"));
  EXPECT_TRUE(HashAbc(Trusting(authority_, client)).ok());

  publish("second", renewed, other_);
  ASSERT_TRUE(Logs("reloaded --tls-cert"));
  const auto patient = Trusting(other_, renewed);
  EXPECT_TRUE(patient->WaitForConnected(std::chrono::system_clock::now() + std::chrono::minutes(1)));
  EXPECT_TRUE(HashAbc(patient).ok());
  EXPECT_FALSE(HashAbc(Trusting(other_, client)).ok());
  EXPECT_TRUE(HashAbc(connected).ok());
}

TEST_P(Access, NeedsATokenForEveryCallButHealthWithTlsAndWithout) {
  StartWithTls({"--token-file", Put("tokens", "\xEF\xBB\xBFone\r\n\r\n#comment\r\n  two/+=\t\r\nthree"),
                "--listen=127.0.0.1:0", "--listen=unix:" + PathOf("socket")});
  const char* methods[] = {"HashService/Hash",         "HashService/HashStream",   "HashService/Describe",
                           "IndexService/CreateIndex", "IndexService/ListIndexes", "IndexService/DropIndex",
                           "IndexService/Apply",       "IndexService/ApplyStream"};
  for (const auto& channel : {Trusting(authority_), NewChannel("unix:" + PathOf("socket"))}) {
    for (const char* header : {"Bearer one", "Bearer two/+=", "bearer three"})
      EXPECT_TRUE(HashAbc(channel, header).ok()) << header;
    for (const char* header : {"one", "Basic one", "Bearer on", "Bearer onee", "Bearer #comment", "Bearer"})
      EXPECT_THAT(HashAbc(channel, header), FailsWith(grpc::UNAUTHENTICATED, "token")) << header;
    for (const std::string method : methods)
      EXPECT_THAT(CallRaw(channel, "/hashmesh.v1." + method, ""), FailsWith(grpc::UNAUTHENTICATED, "token"))
          << method;
    EXPECT_EQ(CheckHealth(channel), "SERVING");
  }
  EXPECT_EQ(Metric(R"(hashmesh_calls_total{code="UNAUTHENTICATED")"), 2 * (6 + std::size(methods)));
  EXPECT_THAT(IndexClient(Trusting(authority_, {}, "one")).Create("map"), Succeeds());
}

TEST_P(Access, FollowsTheTokenFileEvenWhenItIsEmptiedButNotWhenItIsBad) {
  Start({"--token-file", Put("tokens", "old\n")});
  Put("tokens", "new token\n");
  ASSERT_TRUE(Logs("line 1"));
  EXPECT_TRUE(HashAbc(channel_, "Bearer old").ok());
  Put("tokens", "new\n");
  ASSERT_TRUE(Logs("reloaded --token-file"));
  EXPECT_TRUE(HashAbc(channel_, "Bearer new").ok());
  EXPECT_FALSE(HashAbc(channel_, "Bearer old").ok());
  Put("tokens", "");
  EXPECT_TRUE(Eventually([&] { return !HashAbc(channel_, "Bearer new").ok(); }));
  EXPECT_FALSE(HashAbc(channel_).ok());
}

TEST_P(Access, TakesInNoRequestOfAStranger) {
  constexpr size_t kRequestBytes = size_t{48} << 20;
  StartWithTls({"--token-file", Put("tokens", "secret")});
  const auto stranger = Trusting(authority_);
  EXPECT_EQ(CheckHealth(stranger), "SERVING");
  const uint64_t before_kib = daemon_->Status("VmHWM");
  const std::string large(kRequestBytes, '\n');
  for (const char* path : {"/hashmesh.v1.HashService/Hash",
                           "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", "/no/such"})
    EXPECT_EQ(CallRaw(stranger, path, large).error_code(), grpc::UNAUTHENTICATED) << path;
  EXPECT_TRUE(CallRaw(stranger, "/grpc.health.v1.Health/Check", large).ok());
  EXPECT_TRUE(kSanitized || (daemon_->Status("VmHWM") - before_kib) * 1024 < kRequestBytes / 2);
  EXPECT_EQ(Metric("hashmesh_accepted_total"), 0);
}

TEST_P(Access, LetsOnlySoManyStrangersWatchItsHealth) {
  Start({"--token-file", Put("tokens", "secret")});
  std::vector<std::unique_ptr<HealthWatch>> watches(64);
  for (auto& watch : watches) {
    watch = std::make_unique<HealthWatch>(channel_);
    ASSERT_EQ(watch->Next(), "SERVING");
  }
  EXPECT_THAT(HealthWatch(channel_).Next(), HasSubstr("without a token"));
  EXPECT_EQ(CheckHealth(channel_), "SERVING");
  watches.pop_back();
  EXPECT_TRUE(Eventually([&] { return HealthWatch(channel_).Next() == "SERVING"; }));
}

TEST_P(Access, LeavesNoPayloadTokenOrKeyInALogWhichCanBeJson) {
  const std::string awkward = PathOf("a\"b\\c\n\xFF");
  Start({"--region-socket", awkward},
        {"HASHMESHD_LOG_FORMAT=json", "HASHMESHD_LOG_LEVEL=debug", "GRPC_VERBOSITY=debug", "GRPC_TRACE=http",
         "HASHMESHD_TLS_CERT=" + Put("cert", server_.certificate),
         "HASHMESHD_TLS_KEY=" + Put("key", server_.key),
         "HASHMESHD_TOKEN_FILE=" + Put("tokens", "secret-token"), SiblingProgram("hashmeshd")});
  const auto channel = Trusting(authority_, {}, "secret-token");
  for (const std::string rest : {"texts: 'secret-text'", "packed { data: 'secret-bytes' }"})
    CallRaw(channel, "/hashmesh.v1.HashService/Hash", Parse(kSha256dStage + rest).SerializeAsString());
  for (const std::string method : {"CreateIndex", "DropIndex", "Apply"})
    EXPECT_FALSE(CallRaw(channel, "/hashmesh.v1.IndexService/" + method, "\x0A\x02\xC3(").ok());
  EXPECT_FALSE(HashAbc(Trusting(authority_), "Bearer secret-guess").ok());
  EXPECT_FALSE(HashAbc(channel_, "Bearer secret-token").ok());
  Put("tokens", "secret and more");
  Put("key", server_.key.substr(0, 120));
  ASSERT_TRUE(Logs("--token-file: line 1") && Logs("--tls-key: it holds no") && Logs("packed.message_size"));

  EXPECT_THAT(daemon_->Log(), AllOf(Not(HasSubstr("secret")), Not(HasSubstr(server_.key.substr(70, 16)))));
  std::istringstream lines(daemon_->Log());
  std::string messages;
  for (std::string line; getline(lines, line);) {
    const nlohmann::json object = nlohmann::json::parse(line);
    EXPECT_TRUE(object.contains("time") && object.contains("level")) << line;
    messages += object.at("message").get<std::string>();
  }
  EXPECT_THAT(messages, HasSubstr(PathOf("a\"b\\c\n\uFFFD")));
}

TEST_P(Access, AndEveryOtherSettingComesFromAVariableUnlessItsFlagIsGiven) {
  const std::string program = SiblingProgram("hashmeshd");
  Start({"--max-regions=5"},
        {"HASHMESHD_MAX_REGIONS=6", "HASHMESHD_MAX_REQUEST_BYTES=2MiB",
         "HASHMESHD_TLS_CERT=", "HASHMESHD_LISTEN=127.0.0.1:0, unix:" + PathOf("socket"), program});
  grpc::ClientContext context;
  v1::DescribeResponse description;
  ASSERT_TRUE(v1::HashService::NewStub(NewChannel("unix:" + PathOf("socket")))
                  ->Describe(&context, {}, &description)
                  .ok());
  EXPECT_EQ(description.limits().regions(), 5);
  EXPECT_EQ(description.limits().request_bytes(), 2 << 20);

  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"HASHMESHD_MAX_STREAMS=0", program}, "HASHMESHD_MAX_STREAMS"},
      {{"HASHMESHD_LOG_FORMAT=xml", program}, "HASHMESHD_LOG_FORMAT"},
      {{program, "--token-file", ""}, "--token-file"},
      // Its missing file keeps it from listening, should the address get through.
      {{"HASHMESHD_INSECURE=false", program, "--listen=0.0.0.0:0", "--token-file", PathOf("absent")},
       "beyond loopback, so"},
      {{"HASHMESHD_INSECURE=true", program, "--listen=0.0.0.0:0", "--token-file", PathOf("absent")},
       "cannot open"}};
  for (const auto& [words, why] : cases) {
    Start({}, words);
    ASSERT_EQ(daemon_->address(), "") << why;
    EXPECT_NE(daemon_->ExitCode(), 0);
    EXPECT_THAT(daemon_->Log(), HasSubstr(why));
  }
}

}  // namespace
}  // namespace hashmesh::test
