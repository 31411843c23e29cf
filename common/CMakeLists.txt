hasrun_layer(hasrun_common .
  absl::flat_hash_map absl::flat_hash_set absl::status absl::statusor
  absl::str_format absl::strings absl::synchronization absl::time
  OpenSSL::Crypto Threads::Threads)
target_include_directories(hasrun_common PUBLIC include)
target_link_libraries(hasrun_common PRIVATE PkgConfig::ZSTD)
# Used as headers alone, so that the CLI has no library to load for it.
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
target_include_directories(hasrun_common SYSTEM PUBLIC ${TOML_INCLUDE_DIR})
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS HASRUN_VERSION="${PROJECT_VERSION}")

add_subdirectory(s3)
