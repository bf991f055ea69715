add_library(bench_speakers STATIC EXCLUDE_FROM_ALL connection.cpp speaker.cpp)
target_link_libraries(bench_speakers PUBLIC Plait::cli OpenSSL::SSL test_support)
target_include_directories(bench_speakers PUBLIC ..)

plait_benchmark(peers_bench generator.cpp main.cpp relay.cpp servers.cpp)
target_link_libraries(peers_bench PRIVATE bench_speakers Boost::program_options test_executable)
plait_extended_test(peers peers_bench --alone --rounds 1 --seconds 0.05 100-to-1 two-brokers qos-1 tls)
