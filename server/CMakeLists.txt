find_package(RocksDB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

hasrun_layer(hasrun_log log hasrun_common)
hasrun_layer(hasrun_index index hasrun_common absl::inlined_vector)
target_link_libraries(hasrun_index PRIVATE RocksDB::rocksdb-shared)
hasrun_layer(hasrun_blobs blobs hasrun_common)
hasrun_layer(hasrun_cache cache hasrun_index hasrun_blobs hasrun_log hasrun_proto)
hasrun_layer(hasrun_admin admin hasrun_cache)
hasrun_layer(hasrun_rpc rpc hasrun_admin gRPC::grpc++_reflection)
hasrun_layer(hasrun_daemon . hasrun_rpc)

add_executable(hasrund main.cc)
target_link_libraries(hasrund PRIVATE hasrun_daemon CLI11::CLI11)
