hashmesh_test(server
  SOURCES daemon_test.cc flow_test.cc region_test.cc request_test.cc rpc_fixture.cc
  LIBRARIES hashmesh_test_support)
