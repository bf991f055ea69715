file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(soak ${sources})
target_link_libraries(soak PRIVATE Plait::lab Boost::json Boost::program_options)
target_include_directories(soak PRIVATE ${PROJECT_SOURCE_DIR}/tests/support)
add_dependencies(soak plait)

add_test(NAME soak COMMAND soak --seconds 10)
# Real processes have deadlines, so nothing else runs beside them.
set_tests_properties(soak PROPERTIES RUN_SERIAL ON)
