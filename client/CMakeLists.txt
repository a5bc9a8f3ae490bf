add_library(hashmesh_client STATIC
  library/address.cc
  library/auditor.cc
  library/buffer_pool.cc
  library/call.cc
  library/client.cc
  library/credential_file.cc
  library/cutter.cc
  library/daemon.cc
  library/dialer.cc
  library/fleet.cc
  library/gatherer.cc
  library/hash_sender.cc
  library/index.cc
  library/lanes.cc
  library/ledger.cc
  library/pipeline.cc
  library/pipeline_text.cc
  library/region.cc
  library/replay.cc
  library/request.cc
  library/spares.cc
  library/stage_settings.cc
  library/stream.cc
  library/survey.cc
  library/window.cc)
add_library(hashmesh::client ALIAS hashmesh_client)
target_include_directories(hashmesh_client PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                           PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_features(hashmesh_client PUBLIC cxx_std_20)
target_link_libraries(hashmesh_client
  PUBLIC hashmesh_proto absl::status absl::statusor
  PRIVATE absl::function_ref absl::inlined_vector absl::strings absl::time Threads::Threads)

if(NOT HASHMESH_PROGRAMS)
  return()
endif()

add_executable(hashmesh_command
  command/bench.cc
  command/check.cc
  command/checksum_line.cc
  command/console.cc
  command/feed.cc
  command/file_packer.cc
  command/file_streamer.cc
  command/hash_files.cc
  command/hex.cc
  command/index_keys.cc
  command/index_list.cc
  command/input.cc
  command/lines.cc
  command/main.cc
  command/output.cc
  command/progress.cc
  command/result_printer.cc
  command/run.cc
  command/status.cc
  command/sum.cc)
set_target_properties(hashmesh_command PROPERTIES OUTPUT_NAME hashmesh)
target_include_directories(hashmesh_command PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(hashmesh_command PRIVATE HASHMESH_VERSION="${PROJECT_VERSION}")
target_link_libraries(hashmesh_command PRIVATE hashmesh::client absl::function_ref absl::str_format absl::strings
                                               absl::synchronization CLI11::CLI11 Threads::Threads)

if(HASHMESH_TESTS)
  add_executable(git_tree ../examples/git_tree.cc)
  target_link_libraries(git_tree PRIVATE hashmesh::client)
endif()
