hasrun_test(cluster hasrun_daemon)
target_sources(cluster_test PRIVATE
  ../server/blob_store_test.cc ../server/step.cc ../server/store_fixture.cc)
