plait_benchmark(edge_bench main.cpp)
target_link_libraries(edge_bench PRIVATE Plait::lab Boost::json test_executable)
plait_extended_test(edge_failover edge_bench 20)
plait_run_serially()
