find_package(nlohmann_json CONFIG REQUIRED)

hashmesh_test(device
  SOURCES arena_test.cc engine_fixture.cc hash_test.cc mesh_test.cc simulation_test.cc
  LIBRARIES hashmesh_test_oracle absl::btree absl::strings nlohmann_json::nlohmann_json)
