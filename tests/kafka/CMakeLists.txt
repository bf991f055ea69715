if(NOT TARGET plait-kafka)
  return()
endif()

add_executable(kafka_mock_cluster mock_cluster.cpp)
target_link_libraries(kafka_mock_cluster PRIVATE PkgConfig::rdkafka)

set(programs PLAIT_EXECUTABLE=$<TARGET_FILE:plait> PLAIT_KAFKA=$<TARGET_FILE:plait-kafka>
             PLAIT_MOCK_CLUSTER=$<TARGET_FILE:kafka_mock_cluster>)
file(GLOB modules CONFIGURE_DEPENDS *_test.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM stem)
  string(REPLACE _test "" subject ${stem})
  add_test(NAME kafka_${subject} COMMAND /usr/bin/python3 -B -m unittest ${stem}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(kafka_${subject} PROPERTIES ENVIRONMENT "${programs}")
endforeach()
plait_run_serially()
plait_folder_suite(plait plait-kafka kafka_mock_cluster)

# These install or pack all that the build has rules for.
foreach(suite IN ITEMS packaging deployment extended)
  plait_add_to_suite(${suite} TARGETS plait-kafka)
endforeach()
