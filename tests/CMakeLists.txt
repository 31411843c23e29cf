find_package(GTest CONFIG REQUIRED)

hasrun_layer(hasrun_test_support support hasrun_common GTest::gmock)

# hasrun_test(NAME [DEPENDENCY]...)
#
# build/bin/NAME_test, from the sources in the calling directory and below.
function(hasrun_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  # Test bodies gain nothing from optimisation, and compile in half the time.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} hasrun_test_support GTest::gmock_main)
endfunction()

add_subdirectory(client)
add_subdirectory(cluster)
add_subdirectory(common)
add_subdirectory(faults)
add_subdirectory(fuzz)
add_subdirectory(server)
add_subdirectory(bench)

set_source_files_properties(server/postgres_server.cc DIRECTORY cluster server PROPERTIES
  COMPILE_DEFINITIONS HASRUN_POSTGRES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/support/postgres.sh")
