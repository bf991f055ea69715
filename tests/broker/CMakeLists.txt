plait_suite(Plait::broker_server Plait::lab SQLite::SQLite3)
target_compile_definitions(broker_tests PRIVATE PLAIT_OLD_STORE="tests/system/stores/format-1.db")
plait_unity_groups(broker_tests *.cpp core/*.cpp edge/*.cpp gateways/mqtt/*.cpp gateways/queue/*.cpp store/*.cpp)
