// hashmesh-bench: times each row beside its baseline, and checks the digests.
#include <CLI/CLI.hpp>

#include "bench/baselines/rival_servers.h"
#include "bench/harness/row.h"
#include "bench/harness/run.h"
#include "bench/sweep/sweep.h"

int main(int argc, char** argv) {
  using namespace hashmesh::bench;
  std::vector<std::string> names;
  for (const Row& row : AllRows()) names.emplace_back(row.name);

  RunOptions options;
  std::string rival;
  TlsFiles tls;
  std::vector<std::string> filters;
  CLI::App app("Times hashmesh beside its baselines. hashmeshd and hashmesh must lie beside this program.");
  app.option_defaults()->always_capture_default();
  app.add_option("ROW", options.rows, "The rows to run; all of them if none is named")
      ->check(CLI::IsMember(names))
      ->default_str("");
  CLI::Option* sweep = app.add_flag("--sweep")->excludes("ROW")->description(
      "Time every stage through every interface at many sizes. --seconds is then 0.04");
  app.add_option("--filter", filters,
                 "Sweep only the cells whose names, such as sort/group=3/shared, hold one of these")
      ->needs(sweep)
      ->default_str("");
  app.add_option("--device", options.device, "auto takes the GPU if there is one")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  app.add_flag("--json", options.json, "Print a JSON list instead of a table");
  app.add_option("--seconds", options.settings.figure_seconds, "The least time to measure each figure for")
      ->check(CLI::Range(0.01, 60.0));
  app.add_option("--shrink", options.settings.shrink, "Divide the size of each input by this")
      ->check(CLI::Range(1, 65536));
  app.add_option("--deadline", options.deadline_seconds,
                 "Fail a row that makes no progress for this many seconds")
      ->check(CLI::Range(1, 3600));
  app.add_option("--scratch", options.scratch_parent, "A folder with room for 12 GB of cached files")
      ->check(CLI::ExistingDirectory);
  app.add_option("--disk", options.disk_parent,
                 "A folder on a real disk, with room for 4 GB of durable indexes")
      ->check(CLI::ExistingDirectory);
  // For the rows, which start their rival servers as children.
  app.add_option("--serve", rival)->check(CLI::IsMember({"echo", "openssl"}))->group("");
  app.add_option("--tls-cert", tls.certificate)->group("");
  app.add_option("--tls-key", tls.key)->group("");
  CLI11_PARSE(app, argc, argv);

  if (rival == "echo") ServeEcho(tls);
  if (rival == "openssl") ServeOpenSsl(tls);
  if (*sweep) {
    if (app.count("--seconds") == 0) options.settings.figure_seconds = 0.04;
    return RunSweep(options, filters) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  return RunRows(options) ? EXIT_SUCCESS : EXIT_FAILURE;
}
