find_package(nlohmann_json CONFIG REQUIRED)

hasrun_test(fuzz hasrun_cli nlohmann_json::nlohmann_json)
# By their sources, since no program may link both the client and the server.
target_sources(fuzz_test PRIVATE
  ${PROJECT_SOURCE_DIR}/server/blobs/packed_format.cc
  ${PROJECT_SOURCE_DIR}/server/cache/intake.cc
  ${PROJECT_SOURCE_DIR}/server/rpc/payload.cc
  ${PROJECT_SOURCE_DIR}/server/rpc/resource_name.cc)
target_compile_definitions(fuzz_test PRIVATE HASRUN_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
