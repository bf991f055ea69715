# The tests link the layers, so a build that is never shipped need not compile them again as the SDK.
if(PROJECT_IS_TOP_LEVEL AND PLAIT_BUILD_BROKER AND (PLAIT_SANITIZERS OR NOT PLAIT_INSTALL))
  add_subdirectory(sdk EXCLUDE_FROM_ALL)
  return()
endif()

add_subdirectory(sdk)

# What is neither installed nor asked for is not built.
set(on_demand "")
if(NOT PLAIT_INSTALL)
  set(on_demand EXCLUDE_FROM_ALL)
endif()
add_subdirectory(../client/c ${PROJECT_BINARY_DIR}/client/c ${on_demand})
if(PLAIT_BUILD_TESTS OR PLAIT_PYTHON_INCLUDE_DIR)
  add_subdirectory(../client/python ${PROJECT_BINARY_DIR}/client/python)
endif()

if(NOT PLAIT_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Plait)
# Before 1.0 any minor release may break programs.
write_basic_package_version_file(PlaitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS plait_sdk EXPORT PlaitTargets COMPONENT sdk
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/plait TYPE INCLUDE COMPONENT sdk)
install(EXPORT PlaitTargets NAMESPACE Plait:: DESTINATION ${package_folder} COMPONENT sdk)
install(FILES sdk/PlaitConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/PlaitConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT sdk)

if(PLAIT_BUILD_BROKER)
  set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/plait)
  install(TARGETS plait COMPONENT broker)
  if(NOT PLAIT_SANITIZERS AND NOT CMAKE_CROSSCOMPILING)
    get_target_property(written plait BINARY_DIR)
    set(share ${CMAKE_INSTALL_DATAROOTDIR})
    install(FILES ${written}/plait.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT broker)
    install(FILES ${written}/plait.bash RENAME plait
            DESTINATION ${share}/bash-completion/completions COMPONENT broker)
    install(FILES ${written}/plait.zsh RENAME _plait
            DESTINATION ${share}/zsh/site-functions COMPONENT broker)
    install(FILES ${written}/plait.fish DESTINATION ${share}/fish/vendor_completions.d COMPONENT broker)
  endif()
  # The manual and the files that it names lie as in the checkout, so that its links hold.
  install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
          DESTINATION ${doc_folder} COMPONENT broker)
  foreach(folder IN ITEMS docs client/examples config/examples lab/examples protocol/wire)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/ DESTINATION ${doc_folder}/${folder} COMPONENT broker)
  endforeach()
  if(PROJECT_IS_TOP_LEVEL)
    include(debian/package.cmake)
  endif()
endif()
