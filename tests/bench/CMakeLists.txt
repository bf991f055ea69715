file(GLOB sources CONFIGURE_DEPENDS chaos/*.cpp)
add_executable(chaos ${sources})
target_link_libraries(chaos PRIVATE Plait::lab Boost::program_options)
add_test(NAME chaos COMMAND chaos --seeds 20)
