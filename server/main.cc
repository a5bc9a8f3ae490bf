#include "server/program.h"

int main(int argc, char** argv) {
  return hashmesh::server::RunProgram(argc, argv, hashmesh::device::MakeBackend);
}
