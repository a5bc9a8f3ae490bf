# The install component `programs`, and the `tarball` target. Both give a tree that can be moved to another machine:
# the programs in bin/, and in lib/hashmesh/ every library that they load, except glibc and the NVIDIA driver.
option(HASHMESH_INSTALL_TESTS "Install the test programs too" OFF)
option(HASHMESH_INSTALL_BENCH "Install hashmesh-bench too" OFF)

# Appends the programs defined in `folder` and below it to the list named `out`.
function(hashmesh_list_programs folder out)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
      list(APPEND ${out} ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    hashmesh_list_programs("${child}" ${out})
  endforeach()
  return(PROPAGATE ${out})
endfunction()

set(programs hashmeshd hashmesh_command)
if(HASHMESH_INSTALL_TESTS)
  hashmesh_list_programs(client programs)  # The tests run the examples.
  hashmesh_list_programs(tests programs)
endif()
if(HASHMESH_INSTALL_BENCH)
  hashmesh_list_programs(bench programs)
endif()
list(REMOVE_DUPLICATES programs)

foreach(program IN LISTS programs)
  # DT_RPATH, unlike DT_RUNPATH, also serves the libraries' own dependencies, so none of them needs patching.
  # For INSTALL_RPATH, CMake would pad the built program's path with empty entries, which stand for the current folder.
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${program} PROPERTIES LINK_FLAGS "-Wl,-rpath,'$ORIGIN/../lib/hashmesh'")
  install(TARGETS ${program} RUNTIME_DEPENDENCY_SET libraries DESTINATION bin COMPONENT programs)
endforeach()
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/hashmesh COMPONENT programs
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util)\\.so" "^lib(cuda\\.so|nvidia-)")

set(tree "hashmesh-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
add_custom_target(tarball
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${tree}"
  COMMAND "${CMAKE_COMMAND}" --install . --strip --prefix "${PROJECT_BINARY_DIR}/${tree}"
  COMMAND "${CMAKE_COMMAND}" -E tar czf "${tree}.tar.gz" "${tree}"
  DEPENDS ${programs}
  WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
  COMMENT "Packing ${PROJECT_BINARY_DIR}/${tree}.tar.gz"
  VERBATIM)
