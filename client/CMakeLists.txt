find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
add_library(hasrun_client STATIC ${sources})
set_target_properties(hasrun_client PROPERTIES OUTPUT_NAME hasrun)
target_include_directories(hasrun_client PUBLIC include)
target_link_libraries(hasrun_client PUBLIC hasrun_common PRIVATE hasrun_proto LMDB::LMDB)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cc agent/*.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(hasrun_cli STATIC ${sources})
target_link_libraries(hasrun_cli PUBLIC hasrun_client hasrun_proto
                      PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

# By its sources, so that it loads none of the client's libraries.
add_executable(hasrun-s3 s3/main.cc src/local/stamp.cc src/outside/helper_protocol.cc)
target_link_libraries(hasrun-s3 PRIVATE hasrun_s3)
target_link_options(hasrun-s3 PRIVATE -Wl,--as-needed)

add_executable(hasrun cli/main.cc)
if(HASRUN_STATIC_CLI)
  # Loading gRPC's fifty shared libraries would take three times as long as a
  # whole hit. The targets above name those, so their archives go in by file.
  pkg_check_modules(CLI_LIBRARIES REQUIRED grpc++ protobuf lmdb libzstd)
  set(archives ${CLI_LIBRARIES_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives dl m pthread rt)
  set(own_layers hasrun_cli hasrun_client hasrun_proto hasrun_common)
  add_dependencies(hasrun ${own_layers})
  list(TRANSFORM own_layers REPLACE ".+" "$<TARGET_FILE:\\0>")
  target_include_directories(hasrun PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_directories(hasrun PRIVATE ${CLI_LIBRARIES_STATIC_LIBRARY_DIRS})
  target_link_libraries(hasrun PRIVATE ${own_layers}
    -Wl,--push-state,-Bstatic,--start-group ${archives} -Wl,--end-group,--pop-state)
  set_target_properties(hasrun PROPERTIES LINK_DEPENDS "${own_layers}")
  # A fixed address leaves nothing to relocate at the start.
  target_link_options(hasrun PRIVATE -no-pie -static-libstdc++ -static-libgcc
                      -Wl,--as-needed,--gc-sections)
else()
  target_link_libraries(hasrun PRIVATE hasrun_cli)
endif()
