hasrun_test(client hasrun_client)
# The library starts its private daemon from beside the test.
add_dependencies(client_test hasrund)

add_executable(library_example ${PROJECT_SOURCE_DIR}/docs/examples/library.cc)
target_link_libraries(library_example PRIVATE hasrun_client)
add_dependencies(client_test library_example)
