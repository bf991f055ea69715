# A sanitizer's shadow memory does not fit under the cap.
if(PLAIT_SANITIZERS)
  return()
endif()

add_test(NAME limits
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/limits_test.py $<TARGET_FILE:plait>)
set_tests_properties(limits PROPERTIES RUN_SERIAL ON)
