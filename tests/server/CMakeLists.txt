find_package(nlohmann_json CONFIG REQUIRED)

# Random calls, and clients that check them. The soak and the fuzzers use these too.
add_library(hashmesh_test_calls STATIC
  conversation.cc index_fixture.cc pipeline_fixture.cc region.cc rpc_fixture.cc scenario.cc)
target_link_libraries(hashmesh_test_calls PUBLIC hashmesh_test_model hashmesh_test_support absl::strings)

hashmesh_test(server
  SOURCES access_test.cc daemon_test.cc durability_test.cc flow_test.cc graph_test.cc group_test.cc index_test.cc
          limits_test.cc random_test.cc region_test.cc request_test.cc segment_test.cc stage_test.cc
          stopping_test.cc tree_test.cc
  LIBRARIES hashmesh_test_calls nlohmann_json::nlohmann_json)
add_executable(hashmesh-faulty-daemon faulty_backend.cc "${PROJECT_SOURCE_DIR}/server/main.cc")
target_link_libraries(hashmesh-faulty-daemon PRIVATE hashmesh_server $<TARGET_NAME_IF_EXISTS:hashmesh_grpc_under_tsan>)
add_dependencies(hashmesh-server-tests hashmeshd hashmesh-faulty-daemon)
