hasrun_test(server hasrun_daemon)
