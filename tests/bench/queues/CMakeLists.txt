plait_benchmark(queue_bench main.cpp kills.cpp speed.cpp)
target_link_libraries(queue_bench PRIVATE Plait::cli Boost::json test_executable)
plait_extended_test(queue_kill_rounds queue_bench kills 8)
plait_run_serially()
