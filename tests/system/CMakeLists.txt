plait_suite(Plait::lab plait_client Boost::json SQLite::SQLite3 faults_testbed)
add_dependencies(system_tests plait example_publish example_subscribe)
target_compile_definitions(system_tests PRIVATE PLAIT_EXECUTABLE="$<TARGET_FILE:plait>"
                                                PLAIT_SYSTEM_TESTS="${CMAKE_CURRENT_SOURCE_DIR}"
                                                PLAIT_DOCS="${PROJECT_SOURCE_DIR}/docs")
# Real processes have deadlines, so nothing else runs beside them.
set_tests_properties(system PROPERTIES RUN_SERIAL ON)
