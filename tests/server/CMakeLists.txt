hasrun_test(server hasrun_daemon)
# RocksDB's calls must reach the system call wrappers of faulty_disk.cc.
set_target_properties(server_test PROPERTIES ENABLE_EXPORTS ON)
set_source_files_properties(postgres_server.cc PROPERTIES COMPILE_DEFINITIONS
                            HASRUN_POSTGRES_SCRIPT="${PROJECT_SOURCE_DIR}/tests/support/postgres.sh")
