hasrun_test(server hasrun_daemon)
# RocksDB's calls must reach the system call wrappers of faulty_disk.cc.
set_target_properties(server_test PROPERTIES ENABLE_EXPORTS ON)
