# The mesh. It knows nothing of gRPC, protobuf or Prometheus, and keeps CUDA's headers to itself.
set(cpu_kernels cpu/kernels.cc cpu/kernels_avx2.cc cpu/kernels_avx512.cc)
add_library(hashmesh_device STATIC
  backend.cc engine.cc stream.cc
  host/arena.cc host/hash_stage.cc host/mesh.cc host/pipe.cc host/poller.cc host/port.cc host/resources.cc
  host/below_stage.cc host/merkle_rules.cc host/merkle_stage.cc host/prover.cc host/round_stage.cc
  host/dedup_stage.cc host/gate.cc host/graph_stage.cc host/host_index.cc host/index_stage.cc host/table_stage.cc
  host/script_stage.cc host/smallest_stage.cc host/sort_stage.cc host/stage.cc host/stage_table.cc host/supervisor.cc
  host/host_memory.cc host/ranking_stage.cc host/self_test.cc
  hash/serial_hasher.cc stages/hash_serial.cc
  solve/solver.cc cpu/cpu_backend.cc cpu/cpu_solve.cc ${cpu_kernels})
target_include_directories(hashmesh_device PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(hashmesh_device
  PUBLIC absl::inlined_vector absl::statusor OpenSSL::Crypto
  PRIVATE absl::btree absl::strings Threads::Threads)
set_source_files_properties(backend.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Wide vectors never cross a call, because each kernel is flattened, which takes the optimizer. GCC 12 takes a vector that is built lane by
# lane for an uninitialized one.
set_source_files_properties(${cpu_kernels} PROPERTIES COMPILE_OPTIONS "-O3;-Wno-psabi;-Wno-uninitialized;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
# OpenSSL's newer interface hides the state, and costs more for each call than a short message does.
set_source_files_properties(hash/serial_hasher.cc PROPERTIES COMPILE_DEFINITIONS OPENSSL_SUPPRESS_DEPRECATED)

if(HASHMESH_CUDA)
  target_sources(hashmesh_device PRIVATE cuda/cuda_backend.cc cuda/cuda_solve.cu cuda/kernel.cu)
  target_link_libraries(hashmesh_device PRIVATE CUDA::cudart_static)
  set_source_files_properties(cuda/kernel.cu PROPERTIES COMPILE_OPTIONS "-lineinfo;-Xptxas=--warn-on-spills")
  # A spill can slow every stage, so it fails the build. For Blackwell, CUDA 13.0 spills four words that are read once a
  # tile, and that is left as a warning.
  if(NOT CMAKE_CUDA_ARCHITECTURES MATCHES "1[0-9][0-9]")
    set_property(SOURCE cuda/kernel.cu APPEND PROPERTY COMPILE_OPTIONS -Xptxas=--warning-as-error)
  endif()
else()
  target_sources(hashmesh_device PRIVATE cuda/no_cuda.cc)
endif()
