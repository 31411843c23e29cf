find_package(RocksDB CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(hasrun_measuring STATIC EXCLUDE_FROM_ALL measuring.cc)
target_link_libraries(hasrun_measuring PUBLIC hasrun_common nlohmann_json::nlohmann_json)

add_library(hasrun_bench_support STATIC EXCLUDE_FROM_ALL lookup_batches.cc running_daemon.cc)
target_link_libraries(hasrun_bench_support PUBLIC
  hasrun_daemon RocksDB::rocksdb-shared hasrun_measuring)

foreach(name blob cluster eviction fill lookup)
  add_executable(${name}_bench EXCLUDE_FROM_ALL ${name}_bench.cc)
  target_link_libraries(${name}_bench PRIVATE hasrun_bench_support)
  add_dependencies(${name}_bench hasrund)
endforeach()

add_executable(lease_bench EXCLUDE_FROM_ALL lease_bench.cc)
target_link_libraries(lease_bench PRIVATE hasrun_client)

find_package(CLI11 CONFIG REQUIRED)
file(GLOB load_sources CONFIGURE_DEPENDS load/*.cc)
add_executable(load_generator EXCLUDE_FROM_ALL ${load_sources})
target_link_libraries(load_generator PRIVATE
  hasrun_measuring hasrun_client hasrun_proto CLI11::CLI11 zstd)
