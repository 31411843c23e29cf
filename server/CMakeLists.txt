find_package(RocksDB CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

hasrun_layer(hasrun_log log hasrun_common nlohmann_json::nlohmann_json)
hasrun_layer(hasrun_metrics metrics hasrun_common prometheus-cpp::pull)
hasrun_layer(hasrun_index index hasrun_common absl::inlined_vector)
target_link_libraries(hasrun_index PRIVATE RocksDB::rocksdb-shared)
hasrun_layer(hasrun_blobs blobs hasrun_common)
hasrun_layer(hasrun_cache cache hasrun_index hasrun_blobs hasrun_log hasrun_proto)
hasrun_layer(hasrun_auth auth hasrun_index hasrun_log hasrun_proto OpenSSL::SSL)
hasrun_layer(hasrun_admin admin hasrun_cache)
hasrun_layer(hasrun_rpc rpc hasrun_admin hasrun_auth gRPC::grpc++_reflection)
hasrun_layer(hasrun_daemon . hasrun_rpc hasrun_metrics)
hasrun_layer(hasrun_config config hasrun_daemon)

add_executable(hasrund main.cc)
target_link_libraries(hasrund PRIVATE hasrun_config CLI11::CLI11)
# Where the Python wheel puts the libraries. Unlike the newer tag, this one also
# holds for the libraries that those need.
target_link_options(hasrund PRIVATE -Wl,--disable-new-dtags)
set_target_properties(hasrund PROPERTIES BUILD_RPATH "$ORIGIN/../lib/hasrun")
