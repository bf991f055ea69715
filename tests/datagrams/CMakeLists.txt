plait_suite(Plait::broker_server)
# Only headers of the lab are used.
target_include_directories(datagrams_tests PRIVATE $<TARGET_PROPERTY:plait_lab,INTERFACE_INCLUDE_DIRECTORIES>)
