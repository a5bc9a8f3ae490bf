# hashmeshd: calls onto pipes, limits, health and metrics. It sees no CUDA header.
add_custom_command(
  OUTPUT health.pb.cc health.pb.h
  COMMAND protobuf::protoc "--cpp_out=." "-I${CMAKE_CURRENT_SOURCE_DIR}" health.proto
  DEPENDS health.proto
  VERBATIM)

add_subdirectory(store)

add_library(hashmesh_server STATIC
  apply_decoder.cc apply_encoder.cc call.cc catalog.cc compactor.cc daemon.cc draft.cc field_checker.cc groups.cc
  hash_decoder.cc hash_encoder.cc index_service.cc limits.cc metrics.cc pipeline.cc reactors.cc region_server.cc
  regions.cc service.cc shape.cc transport.cc unix_socket.cc wire.cc
  "${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc")
target_compile_definitions(hashmesh_server PUBLIC HASHMESH_VERSION="${PROJECT_VERSION}")
target_include_directories(hashmesh_server SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(hashmesh_server
  PUBLIC hashmesh_device hashmesh_proto hashmesh_store spdlog::spdlog prometheus-cpp::pull
  PRIVATE absl::strings absl::synchronization gRPC::grpc++_reflection)

add_executable(hashmeshd main.cc)
target_link_libraries(hashmeshd PRIVATE hashmesh_server CLI11::CLI11)
