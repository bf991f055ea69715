# Plait::c: plait.h over the C++ SDK, as a shared library that exports nothing else. The Python
# extension takes the same objects, so that a wheel needs no library of Plait's beside it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(libplait_objects OBJECT ${sources})
set_target_properties(libplait_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(libplait_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
plait_include_folder(c layers protocol)
target_include_directories(libplait_objects PUBLIC include PRIVATE ${layers})
target_compile_definitions(libplait_objects PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(libplait_objects PUBLIC plait_sdk)

add_library(libplait SHARED)
add_library(Plait::c ALIAS libplait)
target_link_libraries(libplait PRIVATE libplait_objects)
target_include_directories(libplait INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(libplait PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
set_target_properties(libplait PROPERTIES
  EXPORT_NAME c
  OUTPUT_NAME plait
  VERSION ${PROJECT_VERSION}
  # Before 1.0 any minor release may break programs.
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(NOT PLAIT_INSTALL)
  return()
endif()

include(GNUInstallDirs)
# Its paths are relative, so that an installed tree can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(plait.pc.in plait.pc @ONLY)
install(TARGETS libplait EXPORT PlaitTargets COMPONENT sdk
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/plait.h TYPE INCLUDE COMPONENT sdk)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT sdk)
