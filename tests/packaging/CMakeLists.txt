if(PLAIT_SANITIZERS OR NOT PLAIT_INSTALL OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_executable(packaging_tests utf8_test.cpp)
target_include_directories(packaging_tests PRIVATE ${PROJECT_SOURCE_DIR}/packaging)
target_link_libraries(packaging_tests PRIVATE test_main simdjson::simdjson)
add_test(NAME packaging_utf8 COMMAND packaging_tests)

foreach(case installed fetched deb)
  add_test(NAME packaging_${case}
           COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/packaging_test.py ${case}
                   ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
  set_tests_properties(packaging_${case} PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()
set_tests_properties(packaging_installed packaging_fetched PROPERTIES RUN_SERIAL ON)
