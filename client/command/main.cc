// The `hashmesh` command's flags. It exits with 0 if all went well, and otherwise with 1.
#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "commands.h"
#include "console.h"
#include "input.h"

namespace hashmesh::command {
namespace {

constexpr const char* kAlgorithmHelp = "sha256, sha256d, sha3-256, keccak256 or blake3";
constexpr const char* kStageHelp = R"(Stages:
  sha256|sha256d|sha3-256|keccak256|blake3 [iterations=N] [emit] [linked]
  below TARGET order=big|little
  dedup INDEX mode=add|check [replay_id=ID] [first_position=N]
  smallest K [order=big|little]
  sort
  merkle bitcoin|rfc6962|openzeppelin [leaves=data|hashes] [prove=all|N,N...]
  merkle ssz [depth=N] [mix_in_length] [prove=all|N,N...])";

// CLI11 has meanings of its own for some words that are good file names, and for a `--` that follows a file.
// Such words, and all after `--`, pass through it behind a NUL, which no real argument holds.
std::vector<std::string> Shield(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool flags_ended = false;
  for (const std::string_view word : arguments) {
    if (word == "--" && !std::exchange(flags_ended, true)) continue;
    const bool special =
        (word.starts_with('[') && word.ends_with(']')) || word == "++" || word == "{}" || word == "%%";
    words.emplace_back(flags_ended || special ? 1 : 0, '\0').append(word);
  }
  return words;
}

void Unshield(std::string& word) {
  if (word.starts_with('\0')) word.erase(0, 1);
}

// Otherwise a socket could take a closed stream's number, and be read as input or be sent the digests. The
// wrong mode makes a use of such a stream fail as it should.
void OccupyClosedStreams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

CLI::Option* AddSize(CLI::App& app, const std::string& name, uint64_t& size_bytes, const std::string& help) {
  return app.add_option(name, size_bytes, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(uint64_t{1}, uint64_t{1} << 60).description(""))
      ->type_name("BYTES");
}

void AddConnection(CLI::App& app, ClientOptions& options) {
  static const std::map<std::string, Transport> transports = {
      {"auto", Transport::kAuto}, {"socket", Transport::kSocket}, {"shared", Transport::kShared}};
  app.add_option("--server", options.server,
                 "The daemon's address: HOST:PORT, several joined by commas, or unix:PATH")
      ->envname("HASHMESH_SERVER")
      ->capture_default_str();
  app.add_option_function<std::string>(
         "--transport", [&](const std::string& name) { options.transport = transports.at(name); },
         "How payloads travel; auto uses shared memory when the daemon is on this host")
      ->check(CLI::IsMember(transports))
      ->envname("HASHMESH_TRANSPORT");
  app.add_option_function<uint32_t>(
         "--retry-seconds", [&](uint32_t seconds) { options.retry_for = std::chrono::seconds(seconds); },
         "How long to try to resume after a connection breaks or a daemon stops")
      ->default_str(std::to_string(std::chrono::floor<std::chrono::seconds>(options.retry_for).count()))
      ->envname("HASHMESH_RETRY_SECONDS");
}

void AddSecurity(CLI::App& app, ClientOptions& options) {
  const auto add_file = [&](const char* flag, const char* variable, std::string& path, const char* help) {
    app.add_option(flag, path, help)->envname(variable)->type_name("FILE");
  };
  app.add_flag("--tls", options.tls.enabled, "Use TLS, and trust the system's authorities")
      ->envname("HASHMESH_TLS");
  add_file("--tls-ca", "HASHMESH_TLS_CA", options.tls.ca_file,
           "Use TLS, and trust the authorities in this PEM file");
  add_file("--tls-cert", "HASHMESH_TLS_CERT", options.tls.cert_file,
           "This client's certificate, for mutual TLS");
  add_file("--tls-key", "HASHMESH_TLS_KEY", options.tls.key_file, "That certificate's key");
  app.add_option("--tls-server-name", options.tls.server_name,
                 "The name in the daemon's certificate, if it is not the host of --server")
      ->envname("HASHMESH_TLS_SERVER_NAME")
      ->type_name("NAME");
  add_file("--token-file", "HASHMESH_TOKEN_FILE", options.token_file, "Send the first token in this file");
  app.add_flag("--insecure", options.insecure, "Let the token go beyond loopback without TLS")
      ->envname("HASHMESH_INSECURE");
}

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run messages through a pipeline, and print one result a line");
  run->footer(kStageHelp);
  run->add_option("PIPELINE", options.pipeline, "Stages joined by |, such as 'sha256d | smallest 10'")
      ->required();
  run->add_option("FILE", options.file, "The input; standard input if absent or -");
  CLI::Option* lines =
      run->add_flag("--lines", options.lines, "Each line is a message, less its \\n (the default)");
  CLI::Option* hex =
      run->add_flag("--hex", options.hex, "Each line is a message in hex (the default if they are digests)")
          ->excludes(lines);
  AddSize(*run, "--record-size", options.record_bytes,
          "Messages are records of this size, such as 64 or 4KiB")
      ->excludes(lines, hex);
  run->add_option("--group-size", options.group_size, "Messages in each group; by default all are one group")
      ->check(CLI::Range(uint64_t{1}, uint64_t{1} << 60).description(""));
  static const std::map<std::string, HexOrder> orders = {{"explorer", HexOrder::kExplorer},
                                                         {"internal", HexOrder::kInternal}};
  run->add_option_function<std::string>(
         "--hex-order", [&](const std::string& name) { options.hex_order = orders.at(name); },
         "explorer reads and prints hex digests with their bytes reversed, as Bitcoin's tools do")
      ->check(CLI::IsMember(orders));
  return run;
}

struct KeyCommand {
  const char* name;
  v1::Operation operation;
  const char* help;
};

constexpr KeyCommand kKeyCommands[] = {
    {"insert", v1::OPERATION_INSERT, "Add keys, with their values if it is a map"},
    {"find", v1::OPERATION_FIND, "Look keys up"},
    {"update", v1::OPERATION_UPDATE, "Give new values to keys that are there"},
    {"remove", v1::OPERATION_REMOVE, "Remove keys"},
};

CLI::App* AddIndex(CLI::App& app, IndexCommandOptions& options) {
  CLI::App* index = app.add_subcommand("index", "Manage indexes of digests, and the keys in them");
  index->require_subcommand(1);
  const auto add_named = [&](const char* name, const char* help) {
    CLI::App* command = index->add_subcommand(name, help);
    command->add_option("NAME", options.name, "The index's name")->required();
    return command;
  };
  CLI::App* create = add_named("create", "Create an empty index");
  create->add_flag("--ephemeral", options.create.ephemeral, "Keep it off the disk; it ends with the daemon");
  create->add_flag("--keys-only", options.create.keys_only, "Make it a set, which has no values");
  index->add_subcommand("list", "Print one line for each index");
  add_named("drop", "Delete an index for good");
  for (const KeyCommand& command : kKeyCommands) {
    add_named(command.name, command.help)
        ->add_option("FILE", options.file,
                     "A key in hex on each line, and then any value; standard input if absent or -");
  }
  return index;
}

absl::Status RunIndex(const CLI::App& index, const Client& client, const IndexCommandOptions& options) {
  for (const KeyCommand& command : kKeyCommands) {
    if (index.got_subcommand(command.name)) return ApplyToIndex(client, options, command.operation);
  }
  if (index.got_subcommand("create")) return client.CreateIndex(options.name, options.create);
  return index.got_subcommand("drop") ? client.DropIndex(options.name) : ListIndexes(client);
}

CLI::App* AddBench(CLI::App& app, BenchOptions& options) {
  CLI::App* bench = app.add_subcommand("bench", "Load the daemon, and print throughput and latency");
  bench->option_defaults()->always_capture_default();
  bench->add_option("-a,--algorithm", options.algorithm, kAlgorithmHelp);
  bench->add_option("--iterations", options.iterations, "The length of each hash chain")
      ->check(CLI::Range(uint32_t{1}, UINT32_MAX));
  AddSize(*bench, "--message-size", options.message_bytes, "The size of each message, such as 64 or 4KiB");
  bench->add_option("--batch", options.batch_messages, "Messages in a batch; 0 suits the transport")
      ->check(CLI::Range(0, 1 << 24));
  bench->add_option("--streams", options.streams, "Streams, each with its own thread and connection")
      ->check(CLI::Range(1, 4096));
  bench->add_option("--in-flight", options.batches_in_flight, "Unanswered batches in each stream")
      ->check(CLI::Range(1, 4096));
  bench->add_option("--seconds", options.seconds, "How long to run")->check(CLI::Range(0.0, 3600.0));
  return bench;
}

CLI::App* AddSum(CLI::App& app, SumOptions& options) {
  CLI::App* sum = app.add_subcommand("sum", "Print or check files' checksums, as sha256sum does");
  sum->add_option("FILE", options.files, "Standard input if absent or -");
  sum->add_option("-a,--algorithm", options.algorithm, kAlgorithmHelp)->capture_default_str();
  CLI::Option* check =
      sum->add_flag("-c,--check", options.check, "Read checksums from the FILEs, and check them");
  sum->add_flag("-r,--recursive", options.recursive, "Hash the files below each folder")->excludes(check);
  CLI::Option* tag = sum->add_flag("--tag", options.tag, "Write BSD-style lines")->excludes(check);
  CLI::Option* binary =
      sum->add_flag("-b,--binary", options.binary, "Write * before each name")->excludes(check);
  sum->add_flag("-t,--text")
      ->description("Write a space before each name (the default)")
      ->excludes(check, tag, binary);
  sum->add_flag("-z,--zero", options.zero, "End lines with NUL, and do not escape names")->excludes(check);
  sum->add_flag("--quiet", options.quiet, "Do not print OK for each file")->needs(check);
  sum->add_flag("--status", options.status, "Let the exit status alone tell the result")->needs(check);
  sum->add_flag("--strict", options.strict, "Fail if a line is malformed")->needs(check);
  sum->add_flag("-w,--warn", options.warn, "Name each malformed line")->needs(check);
  sum->add_flag("--ignore-missing", options.ignore_missing, "Skip files that do not exist")->needs(check);
  return sum;
}

// Destroys nothing. Closing a client shuts gRPC down, which takes longer than a short command's work.
[[noreturn]] void Quit(const absl::StatusOr<bool>& passed) {
  if (!passed.ok()) Complain(passed.status());
  std::quick_exit(passed.value_or(false) ? 0 : 1);
}

[[noreturn]] void Quit(const absl::Status& status) {
  Quit(status.ok() ? absl::StatusOr<bool>(true) : status);
}

int Main(std::span<char*> arguments) {
  OccupyClosedStreams();
  ClientOptions connection;
  RunOptions run_options;
  IndexCommandOptions index_options;
  BenchOptions bench_options;
  SumOptions sum_options;

  CLI::App app("Hashes messages and files through hashmeshd.", "hashmesh");
  app.set_version_flag("--version", HASHMESH_VERSION);
  app.fallthrough();
  app.require_subcommand(1);
  AddConnection(app, connection);
  AddSecurity(app, connection);
  const CLI::App* status = app.add_subcommand("status", "Show the daemon's version, device and limits");
  const CLI::App* run = AddRun(app, run_options);
  const CLI::App* index = AddIndex(app, index_options);
  const CLI::App* bench = AddBench(app, bench_options);
  AddSum(app, sum_options);

  std::vector<std::string> last_first = Shield(arguments.subspan(1));
  std::ranges::reverse(last_first);
  try {
    app.parse(last_first);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 1;
  }
  Unshield(run_options.pipeline);
  Unshield(run_options.file);
  Unshield(index_options.name);
  Unshield(index_options.file);
  std::ranges::for_each(sum_options.files, Unshield);
  if (sum_options.files.empty()) sum_options.files.emplace_back(kStandardInput);

  if (bench->parsed()) Quit(Bench(connection, bench_options));
  const absl::StatusOr<Client> client = Client::Connect(connection);
  if (!client.ok()) Quit(client.status());
  if (status->parsed()) Quit(ShowStatus(*client, connection.server));
  if (run->parsed()) Quit(Run(*client, run_options));
  if (index->parsed()) Quit(RunIndex(*index, *client, index_options));
  Quit(sum_options.check ? Check(*client, sum_options) : Sum(*client, sum_options));
}

}  // namespace
}  // namespace hashmesh::command

int main(int argc, char** argv) {
  // Current gRPC otherwise logs routine events, such as a daemon's going away.
  setenv("GRPC_VERBOSITY", "ERROR", /*replace=*/0);
  // Debian builds Abseil with this on, which slows each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return hashmesh::command::Main({argv, static_cast<size_t>(argc)});
}
