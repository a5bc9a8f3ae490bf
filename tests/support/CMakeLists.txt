find_package(CURL REQUIRED)

add_library(hashmesh_test_oracle STATIC oracle.cc)
target_link_libraries(hashmesh_test_oracle PUBLIC hashmesh_device GTest::gmock PRIVATE absl::strings OpenSSL::Crypto)

add_library(hashmesh_test_support STATIC test_daemon.cc)
target_link_libraries(hashmesh_test_support PUBLIC hashmesh_server hashmesh_test_oracle PRIVATE CURL::libcurl)
