plait_layer(cli USES protocol config broker client lab PRIVATE Boost::program_options Boost::json OpenSSL::Crypto spdlog::spdlog Threads::Threads)
target_compile_definitions(plait_cli PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")

add_executable(plait main.cpp)
target_link_libraries(plait PRIVATE Plait::cli)
