if(PLAIT_SANITIZERS OR NOT PLAIT_INSTALL OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(script /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/packaging_test.py)
set(build ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
add_test(NAME packaging_deb COMMAND ${script} deb ${build})
add_test(NAME packaging_c COMMAND ${script} c ${build})
add_test(NAME packaging_pip COMMAND ${script} pip ${build})
plait_extended_test(packaging_pip_git ${script} pip_git ${build})
plait_extended_test(packaging_installed ${script} installed ${build})
plait_extended_test(packaging_fetched ${script} fetched ${build})
set_tests_properties(packaging_deb packaging_installed packaging_fetched PROPERTIES
  SKIP_RETURN_CODE 77 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
set_tests_properties(packaging_installed packaging_fetched packaging_pip packaging_pip_git
  PROPERTIES RUN_SERIAL ON)
plait_folder_suite(plait plait_sdk libplait)
plait_add_to_suite(extended TARGETS plait plait_sdk libplait)
