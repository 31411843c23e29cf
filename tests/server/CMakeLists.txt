hasrun_test(server hasrun_daemon)
set_source_files_properties(postgres_server.cc PROPERTIES COMPILE_DEFINITIONS
                            HASRUN_POSTGRES_SCRIPT="${PROJECT_SOURCE_DIR}/tests/support/postgres.sh")
