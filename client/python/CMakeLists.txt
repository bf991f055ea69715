# The extension plait._native. setup.py names its interpreter's headers; a build with tests looks for
# some. The limited API makes the result the same for every Python from 3.10 on.
if(NOT PLAIT_PYTHON_INCLUDE_DIR)
  pkg_check_modules(python QUIET python3>=3.10)
  if(NOT python_FOUND)
    message(WARNING "The Python SDK is neither built nor tested: it needs python3-dev")
    return()
  endif()
  set(PLAIT_PYTHON_INCLUDE_DIR ${python_INCLUDE_DIRS})
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(python_extension MODULE ${sources})
target_include_directories(python_extension SYSTEM PRIVATE ${PLAIT_PYTHON_INCLUDE_DIR})
target_compile_definitions(python_extension PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(python_extension PRIVATE libplait_objects OpenSSL::Crypto)
target_link_options(python_extension PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)

# With links to the sources, python/ in the build folder is a place for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/plait)
set_target_properties(python_extension PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS plait/*.py)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
