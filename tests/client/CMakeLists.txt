hashmesh_test(client
  SOURCES pipeline_test.cc scripted_service.cc wire_test.cc
  LIBRARIES hashmesh::client)
