find_package(RocksDB CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(hasrun_bench_support STATIC EXCLUDE_FROM_ALL running_daemon.cc)
target_link_libraries(hasrun_bench_support PUBLIC
  hasrun_daemon RocksDB::rocksdb-shared nlohmann_json::nlohmann_json)

foreach(name blob eviction fill lookup)
  add_executable(${name}_bench EXCLUDE_FROM_ALL ${name}_bench.cc)
  target_link_libraries(${name}_bench PRIVATE hasrun_bench_support)
  add_dependencies(${name}_bench hasrund)
endforeach()

add_executable(lease_bench EXCLUDE_FROM_ALL lease_bench.cc)
target_link_libraries(lease_bench PRIVATE hasrun_client)
