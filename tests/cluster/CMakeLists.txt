hasrun_test(cluster hasrun_bench_support)
target_sources(cluster_test PRIVATE
  ../faults/calls.cc ../faults/model.cc ../faults/workload.cc
  ../server/blob_store_test.cc ../server/daemon_fixture.cc ../server/postgres_server.cc
  ../server/step.cc ../server/store_fixture.cc)
add_dependencies(cluster_test hasrund)
