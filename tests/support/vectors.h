// The public test vectors, which lie outside the project: in $HASHMESH_VECTORS, or else in ../shared/vectors.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#define SKIP_WITHOUT_VECTORS()                                    \
  if (!std::filesystem::exists(::hashmesh::test::VectorFolder())) \
  GTEST_SKIP() << "no vectors in " << ::hashmesh::test::VectorFolder()

namespace hashmesh::test {

inline std::filesystem::path VectorFolder() {
  const char* folder = std::getenv("HASHMESH_VECTORS");
  return folder != nullptr ? folder : "../shared/vectors";
}

inline std::string ReadVectorFile(const std::string& name) {
  const std::ifstream file(VectorFolder() / name, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << name;
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace hashmesh::test
