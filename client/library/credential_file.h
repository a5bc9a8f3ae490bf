// A token, key or certificate in a file that may be replaced while a client runs. Any thread may call it. No
// error holds the file's text, nor its path, which may be a secret given in the wrong place.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace hashmesh {

// These take what matters from a file's text, or say what is wrong with it.
absl::StatusOr<std::string> FirstToken(const std::string& text);
absl::StatusOr<std::string> PemCertificates(const std::string& text);
absl::StatusOr<std::string> PemKey(const std::string& text);

class CredentialFile {
 public:
  using Parse = absl::StatusOr<std::string> (*)(const std::string& text);

  // Call it once, before Latest. With no path there is nothing to load. `what` names the file in an error.
  absl::Status Load(const std::string& what, const std::string& path, Parse parse);

  // What the file holds now, or else the last good thing that it held. It is read only if it may have
  // changed.
  std::string Latest();

 private:
  absl::StatusOr<std::string> Read() const;

  std::string path_;
  Parse parse_ = nullptr;
  std::mutex mutex_;  // Guards the rest.
  std::string value_;
  // The inode that gave it and its time of change, unless that was too recent to tell another change from.
  std::optional<std::pair<uint64_t, absl::Time>> version_;
};

}  // namespace hashmesh
