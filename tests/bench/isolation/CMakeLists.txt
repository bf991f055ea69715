file(GLOB sources CONFIGURE_DEPENDS *.cpp)
plait_benchmark(isolation_bench ${sources})
target_link_libraries(isolation_bench PRIVATE bench_speakers Boost::json Boost::program_options
                                              test_executable)
plait_extended_test(isolation isolation_bench --alone --scale 0.02 slow pause-2 filters budget)
