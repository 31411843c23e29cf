hasrun_test(common hasrun_common)
