# Sanitizer builds and the dev preset have no extension.
if(NOT TARGET python_extension)
  return()
endif()

file(GLOB modules CONFIGURE_DEPENDS *_test.py)
foreach(module IN LISTS modules)
  cmake_path(GET module STEM stem)
  string(REPLACE _test "" subject ${stem})
  add_test(NAME python_${subject} COMMAND /usr/bin/python3 -B -m pytest ${module})
  set_tests_properties(python_${subject} PROPERTIES
    ENVIRONMENT "PLAIT_EXECUTABLE=$<TARGET_FILE:plait>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
plait_run_serially()
plait_folder_suite(plait python_extension)
