# The Debian packages: plait has the executable and its service, libplait-dev has the SDK, and
# plait-kafka has the bridge, if that was built.

set(here ${CMAKE_CURRENT_LIST_DIR})

# These ignore the prefix, so a plain `cmake --install` leaves them out.
install(FILES ${here}/plait.toml DESTINATION /etc/plait COMPONENT service EXCLUDE_FROM_ALL)
install(FILES ${here}/plait.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The Plait maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Publish/subscribe broker for systems that span sites")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/conventions.cmake ${here}/open_folders.cmake)
set(CPACK_COMPONENTS_ALL broker service sdk)
set(CPACK_COMPONENT_BROKER_GROUP server)
set(CPACK_COMPONENT_SERVICE_GROUP server)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME plait)
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION net)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The broker, its systemd service and the command-line clients.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
# The unit reloads with /bin/kill, which is in procps.
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "adduser, init-system-helpers, procps")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
    ${here}/conffiles ${here}/postinst ${here}/prerm ${here}/postrm)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_SDK_PACKAGE_NAME libplait-dev)
set(CPACK_DEBIAN_SDK_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_SDK_DESCRIPTION "The C and C++ SDKs: headers, libraries, and their CMake and pkg-config files.")
set(CPACK_DEBIAN_SDK_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SDK_PACKAGE_DEPENDS "libssl-dev (>= 3)")

if(TARGET plait-kafka)
  list(APPEND CPACK_COMPONENTS_ALL kafka)
  set(CPACK_DEBIAN_KAFKA_PACKAGE_NAME plait-kafka)
  set(CPACK_DEBIAN_KAFKA_PACKAGE_SECTION net)
  set(CPACK_DEBIAN_KAFKA_DESCRIPTION "The bridge that copies messages to and from Kafka.")
  set(CPACK_DEBIAN_KAFKA_PACKAGE_SHLIBDEPS ON)
endif()

include(CPack)
