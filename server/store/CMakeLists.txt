# Durable indexes. It knows nothing of gRPC, protobuf or Prometheus.
add_library(hashmesh_store STATIC
  data_dir.cc file.cc format.cc log.cc manifest.cc segment_reader.cc segment_writer.cc stored_index.cc table_link.cc)
target_link_libraries(hashmesh_store PUBLIC hashmesh_device absl::strings PRIVATE PkgConfig::xxhash Threads::Threads)
