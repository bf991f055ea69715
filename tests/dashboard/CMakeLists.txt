if(PLAIT_SANITIZERS)
  return()
endif()

add_test(NAME dashboard
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/dashboard_test.py
                 $<TARGET_FILE:plait>)
set_tests_properties(dashboard PROPERTIES RUN_SERIAL ON)
