// Reads a well-formed Bitcoin block.
#pragma once

#include "tests/support/oracle.h"

namespace hashmesh::test {

// Each without its witness data, so that its sha256d is its txid.
Messages TransactionsOf(const std::string& block);

}  // namespace hashmesh::test
