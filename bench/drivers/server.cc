#include "bench/drivers/server.h"

#include <absl/strings/str_cat.h>
#include <curl/curl.h>
#include <unistd.h>

#include <memory>
#include <sstream>

#include "bench/drivers/placement.h"
#include "bench/harness/isolation.h"
#include "bench/harness/timing.h"

namespace hashmesh::bench {
namespace {

std::string Fetch(const std::string& url) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  const MemoryFile body;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(dup(body.fd()), "a"), fclose);
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);  // The progress deadline has the alarm.
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, file.get());
  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
    Fail(absl::StrCat(url, ": ", curl_easy_strerror(code)));
  }
  fflush(file.get());
  return body.Read();
}

std::map<std::string, double> HashedByDevice(const std::string& metrics) {
  constexpr std::string_view kLabel = "device=\"";
  std::map<std::string, double> hashed;
  std::istringstream lines(metrics);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("hashmesh_hashed_total{")) continue;
    const std::string device = line.substr(line.find(kLabel) + kLabel.size());
    hashed[device.substr(0, device.find('"'))] += std::stod(line.substr(line.find('}') + 1));
  }
  return hashed;
}

}  // namespace

DaemonProcess::DaemonProcess(const Settings& settings)
    : process_({Sibling("hashmeshd"), "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0",
                "--device", settings.device(), "--region-socket", settings.scratch / "regions"}),
      address_(process_.AwaitLogged("listening on ")),
      metrics_address_(process_.AwaitLogged("metrics on ")) {
  StartClock();
  NoteProgress();
}

void DaemonProcess::StartClock() {
  start_seconds_ = NowSeconds();
  start_cpu_seconds_ = process_.cpu_seconds();
}

Result DaemonProcess::Report(const Figure& value) const {
  return {.value = value,
          .daemon_cores = (process_.cpu_seconds() - start_cpu_seconds_) / (NowSeconds() - start_seconds_),
          .notes = {PlacementNote(HashedByDevice(Fetch("http://" + metrics_address_ + "/metrics")))}};
}

RivalProcess::RivalProcess(const std::string& kind)
    : process_({"/proc/self/exe", "--serve", kind}), address_(process_.AwaitLogged("listening on ")) {}

}  // namespace hashmesh::bench
