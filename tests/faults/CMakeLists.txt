hasrun_test(faults hasrun_bench_support ${CMAKE_DL_LIBS})
target_sources(faults_test PRIVATE
  ../server/daemon_fixture.cc ../server/step.cc ../server/store_fixture.cc)
# RocksDB's calls must reach those of disk_calls.cc.
set_target_properties(faults_test PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(faults_test hasrund)

add_library(failing_calls MODULE ../support/preload/failing_calls.cc disk_calls.cc)
target_include_directories(failing_calls PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(failing_calls PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(failing_calls PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
add_dependencies(faults_test failing_calls)
