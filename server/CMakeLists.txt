# hashmeshd: calls onto pipes, limits, health and metrics. It sees no CUDA header.
add_custom_command(
  OUTPUT health.pb.cc health.pb.h
  COMMAND protobuf::protoc "--cpp_out=." "-I${CMAKE_CURRENT_SOURCE_DIR}" health.proto
  DEPENDS health.proto
  VERBATIM)

pkg_check_modules(event REQUIRED IMPORTED_TARGET libevent>=2.1 libevent_pthreads)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

add_subdirectory(store)

add_library(hashmesh_server STATIC
  access.cc address.cc allowance.cc apply_decoder.cc apply_encoder.cc call.cc call_context.cc
  catalog.cc compactor.cc daemon.cc draft.cc
  field_checker.cc flags.cc groups.cc hash_decoder.cc hash_encoder.cc health_service.cc http_server.cc
  index_service.cc limits.cc logging.cc metrics.cc open_calls.cc pipeline.cc reactors.cc region_server.cc
  regions.cc rpc.cc service.cc shape.cc tls.cc tokens.cc transport.cc unix_socket.cc unpack.cc watched_files.cc wire.cc
  "${CMAKE_CURRENT_BINARY_DIR}/health.pb.cc")
target_compile_definitions(hashmesh_server PUBLIC HASHMESH_VERSION="${PROJECT_VERSION}")
target_include_directories(hashmesh_server SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(hashmesh_server
  PUBLIC hashmesh_device hashmesh_proto hashmesh_store spdlog::spdlog prometheus-cpp::core
  PRIVATE absl::strings absl::synchronization absl::time CLI11::CLI11 gRPC::grpc++_reflection
          nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::event ZLIB::ZLIB)
if(gRPC_VERSION VERSION_GREATER_EQUAL 1.65)
  set_source_files_properties(logging.cc PROPERTIES COMPILE_DEFINITIONS HASHMESH_LIBRARIES_LOG_TO_ABSEIL)
  target_link_libraries(hashmesh_server PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()

add_executable(hashmeshd main.cc)
target_link_libraries(hashmeshd PRIVATE hashmesh_server)
