plait_suite(Plait::config Boost::json SQLite::SQLite3)
target_compile_definitions(query_layer_tests PRIVATE PLAIT_CASES="tests/query_layer/cases" PLAIT_DOCS="docs"
                           PLAIT_STATES="tests/query_layer/states")
