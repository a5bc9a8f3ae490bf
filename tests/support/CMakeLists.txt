find_package(CURL REQUIRED)

add_library(hashmesh_test_oracle STATIC certificates.cc oracle.cc)
target_link_libraries(hashmesh_test_oracle PUBLIC hashmesh_device GTest::gmock PRIVATE absl::strings OpenSSL::Crypto)

add_library(hashmesh_test_support STATIC daemon_process.cc process.cc test_daemon.cc)
target_link_libraries(hashmesh_test_support PUBLIC hashmesh_server hashmesh_test_oracle PRIVATE CURL::libcurl)

add_library(hashmesh_test_model STATIC bitcoin_block.cc model.cc trees.cc)
target_link_libraries(hashmesh_test_model PUBLIC hashmesh_proto hashmesh_test_oracle)

if(HASHMESH_SANITIZE STREQUAL "thread")
  add_library(hashmesh_grpc_under_tsan OBJECT grpc_under_tsan.cc)
  target_link_libraries(hashmesh_grpc_under_tsan PRIVATE gRPC::grpc++)
  target_sources(hashmesh_test_support INTERFACE $<TARGET_OBJECTS:hashmesh_grpc_under_tsan>)
  foreach(program hashmeshd hashmesh_command git_tree)
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:hashmesh_grpc_under_tsan>)
  endforeach()
endif()
