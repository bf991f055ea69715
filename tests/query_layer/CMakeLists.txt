plait_suite(Plait::config Boost::json SQLite::SQLite3)
target_compile_definitions(query_layer_tests PRIVATE PLAIT_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases"
                                                     PLAIT_DOCS="${PROJECT_SOURCE_DIR}/docs")
