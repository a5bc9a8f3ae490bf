add_library(hashmesh_client STATIC
  library/buffer_pool.cc
  library/call.cc
  library/client.cc
  library/cutter.cc
  library/daemon.cc
  library/gatherer.cc
  library/pipeline.cc
  library/region.cc
  library/request.cc
  library/stream.cc
  library/window.cc)
add_library(hashmesh::client ALIAS hashmesh_client)
target_include_directories(hashmesh_client PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(hashmesh_client PUBLIC cxx_std_20)
target_link_libraries(hashmesh_client
  PUBLIC hashmesh_proto absl::status absl::statusor
  PRIVATE absl::function_ref absl::strings absl::time Threads::Threads)
