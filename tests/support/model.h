// What a whole call should give, worked out from the wire contract with plain loops over the oracle.
#pragma once

#include "hashmesh/v1/hashmesh.pb.h"
#include "tests/support/oracle.h"

namespace hashmesh::test {

struct Expected {
  // All of the call's responses as one. If the call fails, they end before the group that has no tree.
  v1::HashResponse results;
  bool fails = false;
};

// Only `request`'s pipeline is read. One that has no groups takes `groups` as a single list.
Expected Model(const v1::HashRequest& request, const std::vector<Messages>& groups);

bool HasGroups(const v1::HashRequest& request);
bool GivesPositions(const v1::HashRequest& request);

// The first field in which they differ, and where. Empty if none.
std::string Difference(const v1::HashResponse& actual, const v1::HashResponse& expected);

}  // namespace hashmesh::test
