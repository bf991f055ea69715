file(GLOB sources CONFIGURE_DEPENDS *.cpp)
plait_benchmark(wan_bench ${sources})
target_link_libraries(wan_bench PRIVATE faults_testbed bench_speakers Boost::program_options)
