file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(match_bench ${sources})
target_link_libraries(match_bench PRIVATE Plait::lab)
target_include_directories(match_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/support)
