# The system tests use the testbed too.
add_library(faults_testbed STATIC packet_link.cpp packet_network.cpp stream.cpp testbed.cpp)
target_include_directories(faults_testbed PUBLIC ..)
target_link_libraries(faults_testbed PUBLIC Plait::lab Boost::json PRIVATE test_executable)

plait_benchmark(faults cases.cpp main.cpp)
target_link_libraries(faults PRIVATE faults_testbed Boost::program_options)
