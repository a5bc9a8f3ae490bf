// A new, empty folder that is deleted with this object. A failure to make it throws, which fails the test.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace hashmesh::test {

class ScratchFolder {
 public:
  ScratchFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = ::testing::TempDir() + "hashmesh-XXXXXX";
};

inline ptrdiff_t CountFiles(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

inline std::string ReadWholeFile(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  EXPECT_TRUE(std::ifstream(path).read(bytes.data(), bytes.size())) << path;
  return bytes;
}

inline void WriteWholeFile(const std::string& path, const std::string& bytes) {
  std::filesystem::remove(path);  // Some file systems sync a file that is overwritten.
  EXPECT_TRUE(std::ofstream(path) << bytes << std::flush) << path;
}

}  // namespace hashmesh::test
