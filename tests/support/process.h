// Runs a program as a user's shell would, but with its arguments as given. For one thread. A failure to start
// it throws, which fails the test.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/file_descriptor.h"

namespace hashmesh {

struct Exit {
  // As a shell gives it: 128 and the number of the signal, if one ended the program.
  int exit_code = 0;
  std::string out;
  std::string err;
};

struct Launch {
  // The program is looked for in PATH.
  std::vector<std::string> words;
  std::filesystem::path folder = ".";
  // Files to take the place of the pipes for standard output and standard error.
  std::string out_path;
  std::string err_path;
};

class Process {
 public:
  explicit Process(const Launch& launch);
  // Kills the program if it still runs.
  ~Process();

  // For a dialogue with the program.
  void Write(std::string_view text);
  std::string ReadLine();

  // Gives it `input` and then the end of input, and collects what it says until it ends.
  Exit Finish(std::string_view input = {});

  void Kill();

  // 0 once it has been waited for.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool HasEnded() const;

 private:
  int Reap();

  pid_t pid_ = 0;
  FileDescriptor in_;
  FileDescriptor out_;
  FileDescriptor err_;
};

// The path of a program that lies beside this one.
std::string SiblingProgram(const std::string& name);

}  // namespace hashmesh
